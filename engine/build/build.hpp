#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/bind/resources.hpp"
#include "compiler/lower/catalog.hpp"
#include "compiler/plan/reordering.hpp"
#include "engine/build/recipe.hpp"
#include "engine/build/storage.hpp"

namespace hotgraph::detail {

/// Evaluates a definition's values and expands its nodes. It compiles nothing.
[[nodiscard]] plan::Plan expand_definition(const Definition& definition, const lower::Choices& choices,
                                           Diagnostics& diagnostics);

/// The node at `path`, with its copies in unrolled loops. Throws `InputError`, with a suggestion, when there
/// is none.
[[nodiscard]] const std::vector<plan::NodeId>& nodes_at(const plan::Plan& plan, const Definition& definition,
                                                        const std::string& path);

/// A plan with the code, memory and events behind it: all of a graph but its executable. Making one
/// changes nothing in the one before, with which it shares whatever still stands.
class Build final : public lower::Catalog, public bind::Resources {
 public:
  struct EventSlot {
    std::shared_ptr<runtime::Event> event;
    bool is_bound{};
  };

  /// Plans, compiles and allocates. `previous` may be null. Mistakes in the pipeline go to `diagnostics`.
  Build(Workshop& shop, Recipe recipe, const Build* previous, Diagnostics& diagnostics);
  Build(const Build&) = delete;
  Build& operator=(const Build&) = delete;
  ~Build() = default;

  /// Lays the plan out as ops, and tells each node where its own start. `like` is null, or a build whose
  /// executable it is meant to fit.
  [[nodiscard]] plan::Layout lay_out(const Build* like = nullptr);
  /// The same, with each node's ops where `like` has those of its counterpart. Does nothing when the nodes do
  /// not pair up, or when that is the order of `lay_out`.
  [[nodiscard]] std::optional<plan::Layout> lay_out_reordered(const Build& like);
  /// Fills in the ops of all leaves. `live` is null, or a graph with the same ops in the same places.
  void bind_all(runtime::OpGraph& ops, const runtime::OpGraph* live, Diagnostics& diagnostics);
  /// Queues the contents of all memory that is new since `previous`.
  void fill_new_memory(const Build* previous);
  /// The steps that fill the `refilled` buffers whose memory `previous` still uses. Throws `PipelineError`.
  [[nodiscard]] std::deque<std::function<void()>> prepare_refills(const Build* previous) const;

  /// Throws `InputError` when two names stand for one event, since edges follow names.
  void require_distinct_events() const;

  /// The recipe that gives this build again.
  [[nodiscard]] Recipe recipe() const;
  /// The plan that other values of params would give, only expanded, and without what has mistakes.
  [[nodiscard]] plan::Plan expand_with(const ParamValues& params) const;
  /// These throw `InputError`, with a suggestion, for a name that the plan lacks.
  [[nodiscard]] plan::BufferId find_buffer(std::string_view name) const;
  [[nodiscard]] plan::EventId find_event(std::string_view name) const;
  [[nodiscard]] const std::vector<plan::NodeId>& find_nodes(const std::string& path) const;
  [[nodiscard]] plan::CellId cell_of(const dsl::Param& param) const {
    return plan.find(plan.units.front().scope, param.name.text);
  }

  [[nodiscard]] const jit::CompiledModule* module(plan::ModuleId id) const override {
    return modules.compiled(id);
  }
  [[nodiscard]] const jit::KernelSignature* registered_kernel(const std::string& name) const override;
  [[nodiscard]] plan::Callable callback(const std::string& name) const override;
  [[nodiscard]] std::vector<std::string> callback_names() const override;
  [[nodiscard]] plan::Callable capture(const std::string& name) const override {
    return shop_.engine().callback(name, true);
  }
  [[nodiscard]] std::vector<std::string> capture_names() const override {
    return shop_.engine().callback_names(true);
  }
  [[nodiscard]] bool host_can_reach(MemoryKind kind) const override;
  [[nodiscard]] std::shared_ptr<const runtime::Channel> channel() const override;

  [[nodiscard]] const runtime::DeviceLimits& limits() const override { return shop_.device().limits; }
  [[nodiscard]] const std::shared_ptr<runtime::Memory>& memory(plan::BufferId buffer) const override {
    return storage[buffer].memory;
  }
  [[nodiscard]] std::shared_ptr<const runtime::MemoryList> all_memory() override;
  [[nodiscard]] const std::shared_ptr<runtime::Event>& event(plan::EventId id) const override {
    return events[id].event;
  }
  [[nodiscard]] const std::shared_ptr<runtime::Kernel>& kernel(plan::KernelId id) override {
    return modules.kernel(id);
  }
  [[nodiscard]] const std::shared_ptr<runtime::Memory>& scratch() const override { return scratch_; }
  [[nodiscard]] const std::shared_ptr<runtime::Memory>& fault_record() override;
  [[nodiscard]] std::shared_ptr<runtime::Memory> staging(const std::string& node, std::size_t argument,
                                                         std::size_t bytes) override;
  [[nodiscard]] std::shared_ptr<const runtime::LibraryCall> prepare(
      const runtime::LibraryRequest& request) override {
    return shop_.prepare(request);
  }
  /// Null while no kernel has needed one.
  [[nodiscard]] const std::shared_ptr<runtime::Memory>& existing_fault_record() const {
    return fault_record_;
  }

  Definition definition;
  lower::Choices choices;  ///< Its `params` are as they were when it was made; see `was_set`.
  plan::Plan plan;
  ModuleSet modules;
  std::vector<Storage> storage;
  std::vector<EventSlot> events;
  plan::Junctions junctions;  ///< Of its layout, as are the next two.
  std::vector<plan::NodeId> op_owners;
  plan::Places op_places;     ///< Empty unless it was reordered.
  std::vector<bool> was_set;  ///< By cell: the params that the caller has set.

  /// How it differs from the build before.
  std::vector<std::string> resized;
  std::vector<std::string> dropped;
  std::vector<std::string> refilled;

 private:
  [[nodiscard]] const Storage* storage_like(const plan::Buffer& buffer) const;
  void provide_buffers(const Recipe& recipe, const Build* previous, Diagnostics& diagnostics);
  [[nodiscard]] Storage provide_buffer(plan::BufferId id, const Recipe& recipe, const Storage* old);
  void find_edited_contents(const Build& previous, bool follows_inputs);
  void provide_events(const Recipe& recipe, const Build* previous);
  void adopt(const plan::Layout& layout, plan::Places places);
  void take_over_helpers(const Build* previous);

  Workshop& shop_;
  std::shared_ptr<runtime::Memory> scratch_;
  std::shared_ptr<runtime::Memory> fault_record_;
  std::weak_ptr<const runtime::MemoryList> all_memory_;
  std::map<std::pair<std::string, std::size_t>, std::shared_ptr<runtime::Memory>> staging_;
};

}  // namespace hotgraph::detail
