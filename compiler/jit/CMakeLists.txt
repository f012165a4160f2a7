find_package(OpenSSL REQUIRED COMPONENTS Crypto)
# For compressed fatbins. Debian ships no CMake package for lz4.
find_path(HOTGRAPH_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_path(HOTGRAPH_LZ4_INCLUDE_DIR lz4.h REQUIRED)
find_library(HOTGRAPH_ZSTD zstd REQUIRED)
find_library(HOTGRAPH_LZ4 lz4 REQUIRED)

hotgraph_layer(hotgraph_jit FOLDERS . binary cache link nvcc nvrtc nvvm reflect slice
               PUBLIC hotgraph_support hotgraph_effects
               PRIVATE hotgraph_cuda_headers hotgraph_ptx_syntax OpenSSL::Crypto ${HOTGRAPH_ZSTD} ${HOTGRAPH_LZ4})
target_include_directories(hotgraph_jit SYSTEM PRIVATE ${HOTGRAPH_ZSTD_INCLUDE_DIR} ${HOTGRAPH_LZ4_INCLUDE_DIR})
# The toolkit of the build is one of the places where NVRTC is looked for at run time. pip's own copy of
# the wheels is not: it lies in a temporary folder, whose name anyone could take afterwards.
if(NOT (SKBUILD AND HOTGRAPH_CUDA_INCLUDE_DIR MATCHES "-packages/nvidia/"))
  set(lasting_headers ${HOTGRAPH_CUDA_INCLUDE_DIR})
endif()
target_compile_definitions(hotgraph_jit PRIVATE HOTGRAPH_CUDA_INCLUDE_DIR="${lasting_headers}")
