find_package(Boost REQUIRED CONFIG)

hotgraph_layer(hotgraph_compiler FOLDERS plan lower bind
               PUBLIC hotgraph_dsl hotgraph_jit hotgraph_codegen
               PRIVATE Boost::headers)
