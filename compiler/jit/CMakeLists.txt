find_package(OpenSSL REQUIRED COMPONENTS Crypto)

hotgraph_layer(hotgraph_jit FOLDERS . binary cache link nvrtc reflect
               PUBLIC hotgraph_support hotgraph_effects
               PRIVATE hotgraph_cuda_headers OpenSSL::Crypto Threads::Threads)
# The toolkit of the build is one of the places where NVRTC is looked for at run time. pip's own copy of
# the wheels is not: it lies in a temporary folder, whose name anyone could take afterwards.
if(NOT (SKBUILD AND HOTGRAPH_CUDA_INCLUDE_DIR MATCHES "-packages/nvidia/"))
  set(lasting_headers ${HOTGRAPH_CUDA_INCLUDE_DIR})
endif()
target_compile_definitions(hotgraph_jit PRIVATE HOTGRAPH_CUDA_INCLUDE_DIR="${lasting_headers}")
