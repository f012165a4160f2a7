find_package(Boost REQUIRED CONFIG)
find_package(yaml-cpp REQUIRED)
# yaml-cpp 0.8 moved its target into a namespace.
set(yaml_cpp $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

hotgraph_layer(hotgraph_dsl FOLDERS . yaml expr model read check PUBLIC hotgraph_support PRIVATE ${yaml_cpp} Boost::headers)
