// PTX, through the compiler's reader of declarations and the CPU backend's loader. Nothing is run.
#include "compiler/jit/binary/readers.hpp"
#include "runtime/cpu/ptx/interpreter.hpp"
#include "tests/fuzz/target.hpp"

namespace hotgraph::fuzz {
namespace {

void read_module(const std::string& text) {
  jit::CodeContents contents;
  taken([&] { contents = jit::read_ptx(text); });
  taken([&] {
    runtime::Image image{.format = runtime::Image::Format::ptx, .name = "m.ptx"};
    image.bytes = text;
    const auto module = ptx::load_module({image});
    for (const jit::Symbol& symbol : contents.symbols) {
      std::vector<runtime::ParameterSlot> slots;
      slots.reserve(symbol.parameters.size());
      for (const jit::Parameter& parameter : symbol.parameters)
        slots.push_back({parameter.offset, parameter.size});
      taken([&] { (void)module->find_kernel(symbol.name, slots); });
    }
  });
}

}  // namespace
}  // namespace hotgraph::fuzz

HOTGRAPH_FUZZ_TARGET(hotgraph::fuzz::read_module)
