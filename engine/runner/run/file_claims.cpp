#include "engine/runner/run/file_claims.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "engine/runner/frames/source_files.hpp"
#include "hotgraph/error.hpp"

namespace hotgraph::runner {
namespace {

using Claim = FileClaims::Claim;
using Role = FileClaims::Role;

void require_one_result(const Claim& first, const Claim& second, const std::string& path) {
  // Saves of one run to one file are the pipeline's own business.
  if (first.role == Role::save && second.role == Role::save && first.point == second.point &&
      first.rank == second.rank)
    return;
  const std::string_view remedy = first.rank != second.rank ? "; put {rank} in the path"
                                  : first.point != second.point
                                      ? "; put {NAME} in the path for each swept param"
                                      : "";
  throw InputError(fmt::format("paths collide: both {} and {} would be written to '{}'{}", first.who,
                               second.who, path, remedy));
}

}  // namespace

void FileClaims::add(const std::string& path, const Claim& claim) {
  std::error_code unknown;
  const std::filesystem::path file =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path), unknown);
  if (!unknown && !std::filesystem::is_other(file, unknown)) record(files_[file], path, claim);
}

void FileClaims::record(Users& users, const std::string& path, const Claim& claim) const {
  if (claim.role == Role::reference) {
    users.reference = claim;
  } else if (claim.role == Role::source) {
    users.source = claim;
  } else if (claim.role == Role::input) {
    if (!users.first_reader || claim.point < users.first_reader->point) users.first_reader = claim;
    if (!users.last_reader || claim.point > users.last_reader->point) users.last_reader = claim;
  } else if (users.writer) {
    require_one_result(*users.writer, claim, path);
  } else {
    users.writer = claim;
  }
  if (!users.writer) return;

  const auto refuse = [&](std::string_view need, const Claim& other) {
    throw InputError(
        fmt::format("{} would overwrite '{}', which {} {}", users.writer->who, path, need, other.who));
  };
  if (users.source) refuse("is read by", *users.source);
  // A launch may well save the reference for its own check.
  if (users.reference && (users.writer->role != Role::save || overlap_))
    refuse("is the reference of", *users.reference);
  if (!users.last_reader) return;
  if (users.writer->role == Role::sink) refuse("is read by", *users.last_reader);
  if (users.last_reader->point > users.writer->point) refuse("is still to be read by", *users.last_reader);
  if (overlap_ && users.first_reader->point < users.writer->point)
    refuse("may still be read by", *users.first_reader);
}

void FileClaims::spare_frames() const {
  for (const auto& [path, users] : files_) {
    if (users.writer) source_files::refuse_overwriting(path, users.writer->who);
  }
}

void FileClaims::compare(const Communicator& ranks) const {
  if (ranks.size() == 1) return;
  std::string own;
  for (const auto& [path, users] : files_) {
    for (const auto* claim : {&users.writer, &users.last_reader, &users.reference}) {
      if (!*claim) continue;
      own += fmt::format("{1} {2}:{3}{0}{4}{0}", '\0', static_cast<int>((*claim)->role), (*claim)->point,
                         path, (*claim)->who);
    }
  }
  std::map<std::string, Users> all;
  int rank = 0;
  for (const std::string& text : ranks.gather(own)) {
    std::istringstream claims{text};
    std::size_t point = 0;
    std::string path;
    std::string who;
    for (int role = 0; claims >> role >> point;) {
      std::getline(std::getline(claims.ignore(), path, '\0'), who, '\0');
      record(all[path], path,
             {static_cast<Role>(role), fmt::format("{} on rank {}", who, rank), point, rank});
    }
    ++rank;
  }
}

}  // namespace hotgraph::runner
