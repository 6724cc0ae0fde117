// Lets a test see which tiers a call chose, and whether it outgrew its workspace.
#pragma once

#include <string>
#include <vector>

namespace thrust_contrib {

/// Null unless this thread is being traced.
inline thread_local std::vector<std::string>* trace_events = nullptr;

inline void trace(const char* event) {
  if (trace_events != nullptr) trace_events->push_back(event);
}

}  // namespace thrust_contrib
