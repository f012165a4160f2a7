hotgraph_layer(hotgraph_merge FOLDERS . PUBLIC hotgraph_jit hotgraph_api PRIVATE hotgraph_ptx_syntax)
