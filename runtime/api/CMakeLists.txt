hotgraph_layer(hotgraph_api FOLDERS . PUBLIC hotgraph_support Threads::Threads)
