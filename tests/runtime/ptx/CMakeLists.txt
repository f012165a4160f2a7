hotgraph_layer(ptx_rig FOLDERS rig PUBLIC hotgraph_ptx hotgraph_jit)
hotgraph_test(ptx_test LINK ptx_rig)
