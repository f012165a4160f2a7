#include "engine/io/json_walk.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "hotgraph/error.hpp"

namespace hotgraph::io {
namespace {

class JsonWalker final : public nlohmann::json_sax<nlohmann::json> {
 public:
  using Kind = JsonValue::Kind;

  explicit JsonWalker(const std::function<void(const JsonValue&)>& visit) : visit_(visit) {}

  bool null() override { return give(Kind::other); }
  bool boolean(bool /*value*/) override { return give(Kind::other); }
  bool number_integer(number_integer_t /*negative*/) override { return give(Kind::other); }
  bool number_unsigned(number_unsigned_t number) override {
    return give(std::in_range<std::int64_t>(number) ? Kind::count : Kind::other, {},
                static_cast<std::int64_t>(number));
  }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return give(Kind::other); }
  bool string(string_t& text) override { return give(Kind::text, text); }
  bool binary(binary_t& /*bytes*/) override { return give(Kind::other); }

  bool start_object(std::size_t /*size*/) override { return enter(Kind::map); }
  bool start_array(std::size_t /*size*/) override { return enter(Kind::list); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& text) override {
    path_.back() = text;
    return true;
  }

  bool parse_error(std::size_t byte, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    throw InputError(fmt::format("it is not valid JSON at byte {}", byte));
  }

 private:
  bool give(Kind kind, std::string_view text = {}, std::int64_t count = 0) {
    visit_({path_, kind, text, count});
    return true;
  }

  bool enter(Kind kind) {
    constexpr std::size_t deepest = 32;
    if (path_.size() == deepest) throw InputError(fmt::format("it is nested more than {} deep", deepest));
    give(kind);
    path_.emplace_back();
    return true;
  }

  bool leave() {
    path_.pop_back();
    return true;
  }

  const std::function<void(const JsonValue&)>& visit_;
  std::vector<std::string> path_;
};

}  // namespace

void walk_json(std::string_view document, const std::function<void(const JsonValue&)>& visit) {
  JsonWalker walker{visit};
  nlohmann::json::sax_parse(document.data(), document.data() + document.size(), &walker);
}

}  // namespace hotgraph::io
