#pragma once

#include <filesystem>

#include "hotgraph/engine.hpp"

namespace hotgraph {

/// Loads a shared library written against `plugin.h`, and registers its functions. A bare file name is looked
/// for in the working folder, and then on `dlopen`'s search path.
///
/// Throws an `InputError` that names the library and the cause. Nothing is registered then, with one
/// exception: if a name is already registered, the functions listed before it stay.
void load_plugin(Engine& engine, const std::filesystem::path& library);

}  // namespace hotgraph
