# Makes a C file of each page of the manual that has C blocks, for test_snippets.c. The blocks are the
# body of one function, in order, except their includes and those that start with `static`. Nothing
# else is declared.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(each_page "")
foreach(page IN LISTS pages)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${page})
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${page} text)
  set(definitions "")
  set(statements "")
  while(text MATCHES "```c\n(([^`]|`[^`])*)```(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_3}")
    if(code MATCHES "^((#include[^\n]*\n)+)(.*)")
      string(APPEND definitions "${CMAKE_MATCH_1}")
      set(code "${CMAKE_MATCH_3}")
    endif()
    if(code MATCHES "^static ")
      string(APPEND definitions "${code}")
    else()
      string(APPEND statements "${code}")
    endif()
  endwhile()
  if(statements STREQUAL "" AND definitions STREQUAL "")
    continue()
  endif()

  string(REGEX MATCHALL "/\\* Prints [^*]* \\*/" printed "${statements}")
  list(TRANSFORM printed REPLACE "/\\* Prints (.*) \\*/" "\\1\\\\n")
  list(JOIN printed "" printed)
  string(APPEND each_page " F(${name}, \"${printed}\")")
  file(CONFIGURE OUTPUT snippets/${name}.c @ONLY CONTENT "#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <xishu.h>

@definitions@
void @name@(void);
void @name@(void)
{
@statements@}
")
  target_sources(test_snippets PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/snippets/${name}.c)
endforeach()
file(CONFIGURE OUTPUT snippets/pages.h CONTENT "#define EACH_PAGE(F)@each_page@\n" @ONLY)
target_include_directories(test_snippets PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
