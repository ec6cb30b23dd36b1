# Gives bench_<name> SuiteSparse:GraphBLAS, from its makers' wheel.
#
# The wheel brings a renamed libgomp, whose threads would fight the pool that the other sides share.
# So the library is loaded from a folder where that name leads to the system's libgomp.
file(GLOB wheel ${PROJECT_SOURCE_DIR}/.cache/venv/lib/python*/site-packages/suitesparse_graphblas.libs)
file(GLOB graphblas RELATIVE "${wheel}" ${wheel}/libgraphblas*)
file(GLOB renamed_gomp RELATIVE "${wheel}" ${wheel}/libgomp*)
if(NOT wheel OR NOT graphblas)
  message(FATAL_ERROR "GraphBLAS is missing; run scripts/setup bench")
endif()

set(folder ${CMAKE_CURRENT_BINARY_DIR}/graphblas)
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK ${wheel}/${graphblas} ${folder}/${graphblas} SYMBOLIC)
file(CREATE_LINK ${OpenMP_gomp_LIBRARY} ${folder}/${renamed_gomp} SYMBOLIC)
target_sources(bench_${name} PRIVATE semirings/graphblas_peer.c semirings/operands.c)
target_link_libraries(bench_${name} PRIVATE ${folder}/${graphblas})
