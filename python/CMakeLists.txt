enable_language(CXX)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The project's warnings are for its own sources, not nanobind's.
get_directory_property(project_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(xishu_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN xishu ${sources})
target_compile_options(xishu_python PRIVATE ${project_options})
# Spelled out even where it is the compiler's default, since clang-tidy's may differ.
set_target_properties(xishu_python PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(xishu_python PRIVATE xishu_static)
# The module exports none of the library, so that it can share a process with the vendor's runtime.
target_link_options(xishu_python PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
if(XISHU_STANDALONE)
  target_link_options(xishu_python PRIVATE -static-libstdc++ -static-libgcc)
endif()
set_target_properties(xishu_python PROPERTIES OUTPUT_NAME _core
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/xishu)
install(TARGETS xishu_python DESTINATION xishu COMPONENT python EXCLUDE_FROM_ALL)

# Links to the sources make this folder of the build importable, for the tests and benchmarks.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} xishu/* csr_block_ops/*)
list(FILTER modules EXCLUDE REGEX __pycache__)
foreach(module IN LISTS modules)
  get_filename_component(package ${module} DIRECTORY)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${package})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()

# A test for each folder, so that they run side by side.
if(XISHU_TESTS)
  file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests/python
       ${PROJECT_SOURCE_DIR}/tests/python/test_*.py)
  list(TRANSFORM folders REPLACE /.* "")
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    add_test(NAME test_python_${folder} COMMAND Python::Interpreter -m pytest -q tests/python/${folder}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(test_python_${folder} PROPERTIES TIMEOUT 1500 COST 1000 ENVIRONMENT
      "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=;OMP_WAIT_POLICY=passive;XISHU_ISA=;XISHU_STRICT=;XISHU_NUM_THREADS=")
  endforeach()
endif()
