#include "tests/compiler/codegen/device_fixture.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "compiler/jit/kernel_compiler.hpp"
#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/cuda/cuda_backend.hpp"

namespace hotgraph::codegen {
namespace {

constexpr std::size_t scratch_bytes = 64 << 10;

void fail_on_warning(const std::string& warning) { ADD_FAILURE() << warning; }

/// The part of a buffer that a name, a row or a slice of the first axis stands for.
runtime::Span select_rows(runtime::Span whole, const Formula& formula, const dsl::Term& term) {
  if (term.subscript_count == 0) return whole;
  const dsl::Subscript& rows = formula.expr().subscripts_of(term).front();
  const auto bound = [&](dsl::TermId id) { return static_cast<std::size_t>(formula.evaluate(id).as_int()); };
  const std::size_t row_bytes = whole.bytes / static_cast<std::size_t>(formula.shape(term.name).front());
  const std::size_t first = bound(rows.lo);
  return {whole.memory, whole.offset + first * row_bytes,
          (rows.is_range ? bound(rows.hi) - first : 1) * row_bytes};
}

template <class T>
T read_as(runtime::Queue& queue, const runtime::Span& span) {
  T value{};
  queue.read({span.memory, span.offset, sizeof(T)}, std::as_writable_bytes(std::span{&value, 1}));
  return value;
}

}  // namespace

std::string spell(const Array& array) {
  std::string text = std::string{to_string(array.type)} + ":";
  const ElementType part = part_type(array.type);
  for (std::size_t k = 0; k < array.bytes.size() / size_of(part); ++k) {
    text += " " + (part == ElementType::u64 ? std::to_string(element<std::uint64_t>(array, k))
                                            : to_string(load_element(part, &array.bytes[k * size_of(part)])));
  }
  return text;
}

Array zeros(ElementType type, Int count) {
  return {type, {count}, std::vector<std::byte>(static_cast<std::size_t>(count) * size_of(type))};
}

TypedExpr Formula::typed() const {
  TypedExpr typed{&expr_};
  for (std::uint32_t name = 0; name < expr_.names.size(); ++name) {
    if (expr_.names[name] == "i") {
      typed.names.push_back({.kind = NameType::Kind::index});
    } else if (const auto* value = std::get_if<Value>(&find(name))) {
      typed.names.push_back({.kind = NameType::Kind::scalar, .scalar = value->type()});
    } else {
      typed.names.push_back({.kind = NameType::Kind::buffer,
                             .element = element_type(name),
                             .rank = static_cast<std::uint32_t>(shape(name).size())});
    }
  }
  return typed;
}

void DeviceTest::SetUp() {
  if (GetParam() == "cpu") {
    backend_ = cpu::open_backend(fail_on_warning);
  } else {
    const cuda::DriverReport driver = cuda::probe_driver();
    if (driver.devices.empty()) GTEST_SKIP() << driver.problem;
    backend_ = cuda::open_backend({.on_warning = fail_on_warning});
  }
  queue_ = backend_->create_queue();
  scratch_ = upload("scratch", std::vector<std::byte>(scratch_bytes));
  fault_ = {backend_->allocate("fault", MemoryKind::pinned, sizeof(Fault)), 0, sizeof(Fault)};
  take_fault();
}

void DeviceTest::load(const std::vector<GeneratedKernel>& kernels) {
  std::string source{prelude()};
  std::set<std::string> names;
  for (const GeneratedKernel& kernel : kernels) {
    if (names.insert(kernel.name).second) source += kernel.source;
  }
  const std::array requests{jit::ModuleRequest{.name = "generated", .units = {{.source = source}}}};
  const jit::Target target{.architecture = backend_->device().architecture,
                           .interpreted = GetParam() == "cpu",
                           .driver_link = [&](const auto& images) { return backend_->link(images); }};
  jit::CompileCounts counts;
  Diagnostics diagnostics;
  const auto modules =
      jit::KernelCompiler{{.on_warning = fail_on_warning}}.compile(requests, target, counts, diagnostics);
  diagnostics.throw_if_any();
  module_ = backend_->load(modules.front()->images);
}

runtime::Span DeviceTest::upload(const std::string& name, std::span<const std::byte> bytes,
                                 std::size_t offset) {
  runtime::Span span{backend_->allocate(name, MemoryKind::device, offset + bytes.size()), offset,
                     bytes.size()};
  if (!bytes.empty()) queue_->write(span, bytes);
  return span;
}

runtime::KernelOp DeviceTest::bind(const GeneratedKernel& kernel, const Formula& formula,
                                   const Launch& launch) {
  const dsl::Expr& expr = formula.expr();
  std::map<std::string, runtime::Span> uploaded;
  const auto place = [&](const std::string& name, const Array& array) {
    const std::size_t offset = std::ranges::count(launch.skewed, name) > 0 ? size_of(array.type) : 0;
    if (!uploaded.contains(name)) uploaded[name] = upload(name, array.bytes, offset);
    return uploaded[name];
  };
  const auto whole = [&](std::uint32_t name) { return place(expr.names[name], formula.buffer(name)); };
  target_ = place("target", launch.target);
  if (launch.target_is) {
    target_ = whole(
        static_cast<std::uint32_t>(std::ranges::find(expr.names, *launch.target_is) - expr.names.begin()));
    target_.bytes = launch.target.bytes.size();
  }

  runtime::KernelOp op{.grid = {launch.shape.blocks}, .block = {launch.shape.threads}};
  const auto address = [&](const runtime::Span& span, bool writes) {
    op.accesses.push_back({span, writes});
    return std::bit_cast<Int>(span.address());
  };
  const auto argument = [&](const Input& input) -> Int {
    using enum Input::Kind;
    const auto term = [&] { return expr.terms.at(input.term); };
    // clang-format off
    switch (input.kind) {
      case integer: return formula.evaluate(input.term).as_int();
      case floating: return std::bit_cast<Int>(formula.evaluate(input.term).as_float());
      case elements: return address(select_rows(whole(term().name), formula, term()), false);
      case buffer: return address(whole(term().name), false);
      case extent: return formula.shape(term().name).at(input.axis);
      case target: case index: return address(target_, true);
      case count: return launch.count;
      case scratch: return address({scratch_.memory, 0, kernel.scratch_bytes}, true);
      case fault: return address(fault_, true);
      case ticket: return launch.ticket;
      case limit: return launch.limit;
      default: return 0;
    }
    // clang-format on
  };

  std::vector<runtime::ParameterSlot> slots;
  std::vector<Int> arguments;
  for (const Input& input : kernel.inputs) {
    slots.push_back({static_cast<std::uint32_t>(sizeof(Int) * slots.size()), sizeof(Int)});
    arguments.push_back(argument(input));
  }
  op.arguments = array(arguments).bytes;
  op.kernel = module_->find_kernel(kernel.name, slots);
  return op;
}

Array DeviceTest::run(const GeneratedKernel& kernel, const Formula& formula, const Launch& launch) {
  queue_->run(formula.expr().text, {bind(kernel, formula, launch), true});
  queue_->fence()->wait();
  Array result = launch.target;
  if (!result.bytes.empty()) queue_->read(target_, result.bytes);
  return result;
}

Array DeviceTest::map(const GeneratedKernel& kernel, const Formula& formula, ElementType type, Int count) {
  Array target = zeros(type, count);
  std::ranges::fill(target.bytes, std::byte{0x55});
  return run(kernel, formula, {map_launch(type, count), count, target});
}

Fault DeviceTest::take_fault() {
  const auto fault = read_as<Fault>(*queue_, fault_);
  queue_->write(fault_, std::vector<std::byte>(sizeof(Fault)));
  return fault;
}

DecisionState DeviceTest::state() { return read_as<DecisionState>(*queue_, scratch_); }

}  // namespace hotgraph::codegen
