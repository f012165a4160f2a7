find_package(PNG REQUIRED)

hotgraph_layer(hotgraph_io FOLDERS . PUBLIC hotgraph_support PRIVATE PNG::PNG)
