// The threads, the clock and the memory of one solve.
#pragma once

#include <functional>

#include "sartor/linalg/types.h"

namespace sartor {

// Thrown by checkpoint().
struct OutOfTime {};
struct Cancelled {};

// While a Runtime lives, parallel() and checkpoint() on its thread refer to it. Its workers start on first use and
// end with it, so nothing outlives a solve and a later fork is safe.
class Runtime {
 public:
  // `threads` of 0 means get_default_thread_count(). `cancelled` is polled on the calling thread.
  explicit Runtime(int threads, double time_limit = kInfinity, std::function<bool()> cancelled = {});
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  double seconds() const;
  // The most jobs that parallel() runs at once.
  int get_thread_count();
  // The time limit holds between these two calls, so that there is always a point to return.
  void start_limit();
  void lift_limit();

  struct Team;

 private:
  std::unique_ptr<Team> team_;
  Team* outer_;
};

// The CPU affinity, capped by OMP_NUM_THREADS.
int get_default_thread_count();

// Into how many parts to split a job that takes one thread about `nanoseconds`.
int parts_for(double nanoseconds);

// Calls job(0) to job(parts - 1). Results depend on the number of parts, never on which thread ran one.
void parallel(int parts, const std::function<void(int)>& job);

// Calls job(begin, count) on consecutive shares of `count` items.
template <class Job>
void parallel_ranges(Index count, double nanoseconds, Job job) {
  const int parts = static_cast<int>(std::min<Index>(parts_for(nanoseconds), count));
  if (parts <= 1) return job(Index{0}, count);
  parallel(parts, [&](int part) {
    const Index begin = count * part / parts;
    job(begin, count * (part + 1) / parts - begin);
  });
}

// Calls job(begin, count, sum) on shares of `count` items. Each adds into a sum of its own, and `total` gains them all.
template <class Sum, class Job>
void parallel_sum(Index count, double nanoseconds, Sum total, Job job) {
  const int parts = static_cast<int>(std::min<Index>(parts_for(nanoseconds), count));
  if (parts <= 1) return job(Index{0}, count, total);
  std::vector<typename Sum::PlainObject> sums(parts);
  parallel(parts, [&](int part) {
    const Index begin = count * part / parts, size = count * (part + 1) / parts - begin;
    if (part == 0) return job(begin, size, total);
    sums[part].setZero(total.rows(), total.cols());
    job(begin, size, Sum(sums[part]));
  });
  for (int part = 1; part < parts; ++part) total += sums[part];
}

// Throws OutOfTime or Cancelled when the solve must stop. Every loop that can run for milliseconds calls it.
void checkpoint();

// Throws MemoryError if the machine cannot spare `bytes`.
void require_memory(double bytes);

// An uninitialised matrix, on huge pages where the system has them: faulting in small ones costs more than a copy.
Dense allocate(Index rows, Index columns);

}  // namespace sartor
