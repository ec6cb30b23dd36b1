include(${CMAKE_CURRENT_LIST_DIR}/semirings/graphblas.cmake)
