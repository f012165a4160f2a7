find_package(Boost REQUIRED CONFIG)

hotgraph_layer(hotgraph_effects FOLDERS . PUBLIC hotgraph_support PRIVATE hotgraph_ptx_syntax Boost::headers)
