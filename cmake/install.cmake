# The shared library, `cmake --install` and CPack.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The three layers that define the public API go in whole, and pull in what they need of the others.
add_library(hotgraph_shared SHARED $<TARGET_OBJECTS:hotgraph> $<TARGET_OBJECTS:hotgraph_io> $<TARGET_OBJECTS:hotgraph_support>)
target_link_libraries(hotgraph_shared PRIVATE hotgraph)
target_compile_features(hotgraph_shared INTERFACE cxx_std_20)
set(public_headers ${PROJECT_SOURCE_DIR}/engine/include)
target_include_directories(hotgraph_shared INTERFACE "$<BUILD_INTERFACE:${public_headers}>")
# It cannot be unloaded, because its cleanup threads last as long as the process.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(hotgraph_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs LINKER:-z,nodelete)
# A release compiles the programs of earlier ones, but its structs may grow, so each has its own soname.
set_target_properties(hotgraph_shared PROPERTIES OUTPUT_NAME hotgraph EXPORT_NAME hotgraph LINK_DEPENDS ${exports}
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# For libraries outside the loader's folders, such as those of a conda environment.
set_target_properties(hotgraph_shared hotgraph_runner PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME hotgraph)
install(TARGETS hotgraph_runner)
if(TARGET hotgraph_mpi)
  install(TARGETS hotgraph_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT mpi)
endif()
install(TARGETS hotgraph_shared EXPORT hotgraph INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${public_headers}/hotgraph TYPE INCLUDE)
install(FILES schemas/pipeline.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/hotgraph)
hotgraph_install_completions(${CMAKE_INSTALL_DATADIR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hotgraph)
install(EXPORT hotgraph NAMESPACE hotgraph:: FILE hotgraphTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hotgraphConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/hotgraphConfig.cmake ${PROJECT_BINARY_DIR}/hotgraphConfigVersion.cmake DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  find_program(HOTGRAPH_DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(HOTGRAPH_DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_PACKAGE_FILE_NAME hotgraph-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The hotgraph project")
  set(CPACK_PACKAGE_DESCRIPTION "The runner, and the C++ library with its headers. Compiling kernels needs NVRTC 12\nor later, from the CUDA toolkit or NVIDIA's wheels.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  # The MPI module has a .deb of its own, so that the rest does not depend on MPI.
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_HOTGRAPH_PACKAGE_NAME hotgraph)
  set(CPACK_DEBIAN_HOTGRAPH_PACKAGE_SUGGESTS "graphviz, hotgraph-mpi")
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "hotgraph (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_MPI_DESCRIPTION "The module that runs a pipeline on several ranks under mpirun or srun.")
  include(CPack)
endif()
