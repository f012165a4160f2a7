hotgraph_layer(hotgraph_ptx FOLDERS . loader machine instructions
               PUBLIC hotgraph_ptx_syntax hotgraph_api PRIVATE Threads::Threads)
# Each PTX operation rounds by itself, and none sets errno or traps, which would keep lanes from being vectorised.
target_compile_options(hotgraph_ptx PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
# Otherwise Clang swaps one NaN for another, and converts integers in a way that only suits rounding to nearest.
target_compile_options(hotgraph_ptx PRIVATE $<$<CXX_COMPILER_ID:Clang>:-frounding-math>)
