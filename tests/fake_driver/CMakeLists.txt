hotgraph_layer(hotgraph_fake_driver FOLDERS driver PUBLIC hotgraph_cuda hotgraph_cuda_headers)
target_compile_options(hotgraph_fake_driver PRIVATE -O0)

hotgraph_test(fake_driver_tests LINK hotgraph hotgraph_passes hotgraph_backend_rig hotgraph_fake_driver)

add_library(fake_cublas MODULE cublas/cublas.cpp)
add_dependencies(fake_driver_tests fake_cublas)
target_compile_definitions(fake_driver_tests PRIVATE HOTGRAPH_FAKE_CUBLAS="$<TARGET_FILE:fake_cublas>")
