find_package(Boost REQUIRED CONFIG)

hotgraph_layer(hotgraph_ir FOLDERS ir PUBLIC hotgraph_dsl hotgraph_jit hotgraph_codegen hotgraph_api PRIVATE Boost::headers)
hotgraph_layer(hotgraph_nodes FOLDERS nodes nodes/support PUBLIC hotgraph_ir)
# A kind of node that is missing from kinds.hpp is a function with no declaration.
target_compile_options(hotgraph_nodes PRIVATE -Werror=$<IF:$<CXX_COMPILER_ID:GNU>,missing-declarations,missing-prototypes>)
hotgraph_layer(hotgraph_passes FOLDERS passes PRIVATE Boost::headers PUBLIC hotgraph_nodes hotgraph_merge)
