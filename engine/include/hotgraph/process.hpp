#pragma once

#include <chrono>

// For a program that destroys what its callbacks need before exit handlers run, as a Python interpreter does.
// An ordinary C++ program needs none of this: its exit waits for the queued launches.

namespace hotgraph {

/// Waits up to `patience` for the queued work of every graph in the process, destroyed ones included, and
/// returns whether it finished. Node failures are left for each graph's `sync`. Do not call it from a
/// callback, which would wait for itself.
bool wait_for_all_graphs(std::chrono::milliseconds patience);

/// Call at exit. Waits for the work that is queued now, with no time limit. `SIGINT`, `SIGTERM` or `SIGHUP`
/// during the wait acts as `abandon_all_graphs`, and the signal is raised again in the exit handlers.
void finish_all_graphs();

/// Call at an interrupted exit. Drops the queued work that can still be dropped, reports that on stderr, and
/// keeps the exit from waiting for the rest.
void abandon_all_graphs();

}  // namespace hotgraph
