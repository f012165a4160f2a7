#include "dsl/read/sibling_ids.hpp"

#include <fmt/core.h>

#include "dsl/text.hpp"
#include "runtime/support/sort_unique.hpp"

namespace hotgraph::dsl {

void SiblingIds::check_id(const Reader& reader, const Tree& id) const {
  const std::string text = reader.name(id).text;
  if (const std::size_t bad = text.find_first_of("/[#"); bad != std::string::npos) {
    reader.reporter.error(id.position, fmt::format("the id {} holds '{}'", quote(text), text[bad]),
                          "'/', '[' and '#' are kept for the paths of nodes");
  } else if (const auto first = seen_.find(text); first != seen_.end()) {
    const int line = first->second.id->position.line;
    reader.reporter.error(id.position, fmt::format("two nodes have the id {}", quote(text)),
                          line > 0 ? fmt::format("the first is on line {}", line) : "");
  }
}

void SiblingIds::add(const Tree& id, std::optional<std::uint32_t> index) {
  seen_.emplace(id.text, Seen{list_, &id, index});
}

std::vector<std::uint32_t> SiblingIds::read_after(const Reader& reader, const Tree& after,
                                                  std::string_view own_id) const {
  std::vector<std::uint32_t> indices;
  for (const Name& name : reader.each(after, reader.as_name())) {
    const auto found = seen_.find(name.text);
    if (found == seen_.end() || found->second.list != list_) {
      if (!name.text.empty()) report_not_earlier(reader.reporter, name, own_id);
    } else if (const std::optional<std::uint32_t> index = found->second.index) {
      indices.push_back(*index);
    }
  }
  sort_unique(indices);
  return indices;
}

void SiblingIds::report_not_earlier(Reporter& reporter, const Name& name, std::string_view own_id) const {
  if (name.text == own_id)
    return reporter.error(name.position, fmt::format("node {} comes after itself", quote(own_id)));
  std::vector<std::string> ids;
  if (reporter.wants_hints()) {
    for (const TreePtr& node : list_->items) {
      if (const TreePtr id = node->find("id"); id && id->text != own_id) ids.push_back(id->text);
    }
  }
  if (std::ranges::find(ids, name.text) != ids.end()) {
    return reporter.error(name.position,
                          fmt::format("node {} comes after {}, which stands later in the list", quote(own_id),
                                      quote(name.text)),
                          "nodes run as if from top to bottom, so move one of them");
  }
  reporter.error(name.position,
                 fmt::format("node {} comes after unknown node {}", quote(own_id), quote(name.text)),
                 find_intended(name.text, ids) ? suggest(name.text, ids)
                                               : "`after` takes the ids of earlier nodes in the same list");
}

}  // namespace hotgraph::dsl
