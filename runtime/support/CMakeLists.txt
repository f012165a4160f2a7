hotgraph_layer(hotgraph_support FOLDERS . PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_include_directories(hotgraph_support PUBLIC ${PROJECT_SOURCE_DIR}/engine/include)
target_compile_features(hotgraph_support PUBLIC cxx_std_20)
