#pragma once

#include <chrono>

namespace hotgraph {

/// Waits for the queued work of every graph in the process, destroyed ones too, and returns whether it ended
/// in time. It is for a host that is about to take away what its callbacks need, such as an interpreter.
/// Failures stay with their graphs. Not for a callback, which would wait for itself.
bool wait_for_all_graphs(std::chrono::milliseconds patience);

/// For such a host as it exits; a C++ program's exit does this by itself. Waits for the work that is queued
/// now, however long that takes. `SIGINT`, `SIGTERM` or `SIGHUP` meanwhile has the effect of
/// `abandon_all_graphs`, and the process dies of that signal when it reaches its exit handlers.
void finish_all_graphs();

/// For an exit that was interrupted. Drops the queued work that can be dropped, says so on stderr, and keeps
/// the exit from waiting for the rest.
void abandon_all_graphs();

}  // namespace hotgraph
