#include "engine/tune/verifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <set>

#include "engine/io/elements.hpp"
#include "engine/update/exclusive.hpp"
#include "runtime/support/thread_pool.hpp"

namespace hotgraph::detail {
namespace {

double number_at(ElementType type, const std::byte* place) {
  if (type != ElementType::f32) return load_element(type, place).as_float();
  float number = 0;
  std::memcpy(&number, place, sizeof number);
  return number;
}

std::size_t element_bytes(const Array& array) {
  return array.structure ? array.structure->size : size_of(array.type);
}

bool are_same_bytes(const std::byte* a, const std::byte* b, std::size_t bytes) {
  constexpr std::size_t piece = std::size_t{512} << 10;
  std::atomic<bool> are_same = true;
  parallel_for((bytes + piece - 1) / piece, [&](std::size_t k) {
    if (std::memcmp(a + k * piece, b + k * piece, std::min(piece, bytes - k * piece)) != 0) are_same = false;
  });
  return are_same;
}

}  // namespace

ResultVerifier::ResultVerifier(TrialGraph& trial, double rtol) : trial_(trial), rtol_(rtol) {
  LiveGraph::Exclusive held{trial.live()};
  const dsl::Document& document = *held.instance().plan.document;
  has_checks_ = !document.checks.empty();
  for (const dsl::Name& output : document.outputs) outputs_.push_back(output.text);
}

bool ResultVerifier::has_same_bits(const Known& known) {
  constexpr std::size_t most_staged = std::size_t{16} << 20;
  LiveGraph::Exclusive held{trial_.live()};
  const BufferPart part = held.instance().program.find_part(known.name);
  if (part.info.type != known.array.type || part.info.shape != known.array.shape) return false;
  const std::shared_ptr<runtime::Memory>& memory = held.instance().memory(part.buffer);
  for (std::size_t done = 0; done < part.bytes(); done += most_staged) {
    const std::size_t bytes = std::min(most_staged, part.bytes() - done);
    if (!staging_ || staging_->bytes() < bytes)
      staging_ = held.session().allocate("(results)", MemoryKind::pinned, bytes);
    held.session().queue().copy({memory, part.offset + done, bytes}, {staging_, 0, bytes});
    held.sync();
    if (!are_same_bytes(staging_->address(), &known.array.bytes[done], bytes)) return false;
  }
  return true;
}

void ResultVerifier::list_members(const StructType& structure, const std::string& path, std::size_t offset,
                                  std::vector<Numbers>& numbers) {
  for (const StructType::Member& member : structure.members) {
    const auto count = static_cast<std::size_t>(element_count(member.shape));
    const std::string name = path + "." + member.name;
    if (!member.nested) numbers.push_back({name, offset + member.offset, member.type, count});
    for (std::size_t k = 0; member.nested && k < count; ++k)
      list_members(*member.nested, name, offset + member.offset + k * member.nested->size, numbers);
  }
}

std::vector<std::string> ResultVerifier::take_reference() {
  std::vector<std::string> notes;
  for (const std::string& name : outputs_) {
    Known& known = known_.emplace_back(Known{name, trial_.live().read(name)});
    const Array& array = known.array;
    if (array.structure) list_members(*array.structure, "", 0, known.numbers);
    if (!array.structure) known.numbers.push_back({"", 0, array.type, 1});
    for (Numbers& numbers : known.numbers) {
      if (is_complex(numbers.type)) numbers.count *= 2;
      const ElementType type = numbers.type = part_type(numbers.type);
      const std::size_t each = size_of(type);
      for (std::size_t at = numbers.offset, step = element_bytes(array); at < array.bytes.size();
           at += step) {
        for (std::size_t k = 0; k < numbers.count; ++k) {
          const double size = std::abs(number_at(type, &array.bytes[at + k * each]));
          if (size > numbers.largest && std::isfinite(size)) numbers.largest = size;
        }
      }
    }
    if (std::ranges::all_of(known.numbers, [](const Numbers& numbers) { return numbers.largest == 0; })) {
      notes.push_back(fmt::format(
          "at the defaults, output '{}' has nothing but zeros, infinities or NaNs, so a wrong point may pass",
          name));
    }
  }
  return notes;
}

void ResultVerifier::compare(const Known& expected, const Array& got) const {
  const Array& want = expected.array;
  if (got.type != want.type || got.shape != want.shape ||
      !same_layout(got.structure.get(), want.structure.get())) {
    throw InputError(fmt::format("output '{}' is {}{}, and {}{} at the defaults{}", expected.name,
                                 to_string(got.type), to_string(got.shape), to_string(want.type),
                                 to_string(want.shape),
                                 got.structure ? ", with its struct laid out otherwise" : ""));
  }
  const std::size_t step = element_bytes(want);
  for (const Numbers& numbers : expected.numbers) {
    const std::size_t each = size_of(numbers.type);
    const bool is_exact = is_integer(numbers.type);
    const double allowed = rtol_ * numbers.largest;
    const auto agrees = [&](std::size_t at) {
      if (is_exact) return std::memcmp(&got.bytes[at], &want.bytes[at], each) == 0;
      const double a = number_at(numbers.type, &got.bytes[at]);
      const double b = number_at(numbers.type, &want.bytes[at]);
      return a == b || std::abs(a - b) <= allowed || (std::isnan(a) && std::isnan(b));
    };
    for (std::size_t first = numbers.offset; first < want.bytes.size(); first += step) {
      for (std::size_t at = first; at < first + numbers.count * each; at += each) {
        if (agrees(at)) continue;
        throw InputError(fmt::format("element {} of output '{}{}' is {}, and {} at the defaults{}", at / step,
                                     expected.name, numbers.member,
                                     io::format_element(numbers.type, &got.bytes[at]),
                                     io::format_element(numbers.type, &want.bytes[at]),
                                     is_exact ? "" : fmt::format("; rtol allows {:.3g}", allowed)));
      }
    }
  }
}

void ResultVerifier::run_checks() {
  ValuesRead now;
  std::set<std::string> buffers;
  {
    LiveGraph::Exclusive held{trial_.live()};
    const ir::Plan& plan = held.instance().plan;
    const ir::ScopeId scope = plan.files.front().scope;
    for (const dsl::Check& check : plan.document->checks) {
      for (const dsl::ExprPtr& expr : {check.buffer, check.rtol, check.atol}) now.add(plan, scope, expr);
      now.add(plan, scope, check.expected);
    }
    for (const ir::CellId cell : now.cells) {
      const ir::BufferId id = plan.values[cell].buffer;
      if (id != ir::none && !plan.buffers[id].is_scratch) buffers.insert(plan.buffers[id].name);
    }
  }
  if (checked_with_ && checked_with_->values == now.values &&
      std::ranges::all_of(known_, [&](const Known& known) { return has_same_bits(known); }))
    return;
  for (const CheckResult& result : trial_.live().check()) {
    if (!result.passed) throw PipelineError({result.failure});
  }
  checked_with_.reset();
  known_.clear();
  for (const std::string& name : buffers) known_.push_back({name, trial_.live().read(name)});
  checked_with_ = std::move(now);
}

void ResultVerifier::verify() {
  if (has_checks_) return run_checks();
  for (const Known& known : known_) {
    if (!has_same_bits(known)) compare(known, trial_.live().read(known.name));
  }
}

}  // namespace hotgraph::detail
