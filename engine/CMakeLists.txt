hotgraph_layer(hotgraph FOLDERS api build data live plugin profile
               PUBLIC hotgraph_support hotgraph_io
               PRIVATE hotgraph_compiler hotgraph_cuda hotgraph_cpu hotgraph_ranks Threads::Threads)
target_compile_definitions(hotgraph PRIVATE HOTGRAPH_VERSION="${PROJECT_VERSION}")
set_source_files_properties(profile/range.cpp PROPERTIES COMPILE_OPTIONS "-isystem${HOTGRAPH_CUDA_INCLUDE_DIR}")
add_library(hotgraph::hotgraph ALIAS hotgraph)
