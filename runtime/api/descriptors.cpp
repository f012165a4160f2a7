#include "runtime/api/descriptors.hpp"

namespace hotgraph::runtime {

std::string function_name(TextureGeometry geometry, bool is_surface) {
  constexpr std::array names{"1Dfetch", "1D", "2D", "3D", "1DLayered", "2DLayered", "Cubemap"};
  const std::string name = names[static_cast<std::size_t>(geometry)];
  return is_surface ? "surf" + name : "tex" + name;
}

}  // namespace hotgraph::runtime
