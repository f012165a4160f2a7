hotgraph_layer(hotgraph_codegen FOLDERS . PUBLIC hotgraph_dsl)

# The device code that generated kernels call becomes one string literal. Each file builds on those before it.
set(device_code "")
foreach(part numbers arithmetic control loops axes fusion fused_rows)
  file(READ device/${part}.cuh text)
  string(APPEND device_code "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS device/${part}.cuh)
endforeach()
file(CONFIGURE OUTPUT device_code.inc CONTENT "R\"cuda(@device_code@)cuda\"\n" @ONLY)
target_include_directories(hotgraph_codegen PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
