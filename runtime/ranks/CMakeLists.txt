include(GNUInstallDirs)

hotgraph_layer(hotgraph_ranks FOLDERS . PUBLIC hotgraph_api PRIVATE hotgraph_cuda hotgraph_cuda_headers)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(hotgraph_ranks PRIVATE HOTGRAPH_BIN_TO_LIB="${bin_to_lib}")

# Nothing links the module: it is opened only under a launcher.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "MPI was not found, so this build runs as one rank")
  return()
endif()
add_library(hotgraph_mpi MODULE mpi/module.cpp)
target_include_directories(hotgraph_mpi PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/engine/include)
target_link_libraries(hotgraph_mpi PRIVATE MPI::MPI_CXX Threads::Threads)
set_target_properties(hotgraph_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                              CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(hotgraph_ranks hotgraph_mpi)
