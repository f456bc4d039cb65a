#include "sartor/linalg/runtime.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <thread>

#include "sartor/linalg/heap_room.h"

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#endif
#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace sartor {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kLeastShare = 12e3;      // nanoseconds of work that pay for handing a part over
constexpr double kWorthStarting = 200e3;  // and those that pay for starting the workers
constexpr double kPollSeconds = 0.03;
constexpr std::chrono::microseconds kSpinTime(1000), kCrowdedSpinTime(30), kCrowdedTime(50'000);

double available_bytes() {
  std::ifstream report("/proc/meminfo");
  for (std::string word; report >> word;) {
    if (double kilobytes = 0; word == "MemAvailable:" && report >> kilobytes) return 1024 * kilobytes;
  }
#ifdef _SC_PHYS_PAGES
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
#else
  return kInfinity;
#endif
}

// A thread that waits by spinning, as those of a BLAS do after each call, makes its core look busy. The scheduler would
// then put the worker on the caller's core, and the two would take turns.
void keep_off_this_core([[maybe_unused]] std::thread& worker) {
#ifdef __linux__
  cpu_set_t allowed;
  const int own = sched_getcpu();
  if (own < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) return;
  CPU_CLR(own, &allowed);
  pthread_setaffinity_np(worker.native_handle(), sizeof allowed, &allowed);
#endif
}

thread_local Runtime::Team* current = nullptr;
thread_local bool inside_job = false;

}  // namespace

int get_default_thread_count() {
  int count = 0;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  if (count == 0) count = static_cast<int>(std::thread::hardware_concurrency());
  const char* cap = std::getenv("OMP_NUM_THREADS");
  if (cap && std::atoi(cap) > 0) count = std::min(count, std::atoi(cap));
  return std::max(count, 1);
}

struct Runtime::Team {
  int threads = 0;
  double time_limit = kInfinity, deadline = kInfinity, next_poll = kPollSeconds, serial_work = 0;
  bool is_large = false;
  std::function<bool()> cancelled;
  Clock::time_point start = Clock::now();
  std::thread::id owner = std::this_thread::get_id();

  std::vector<std::thread> workers;
  const std::function<void(int)>* job = nullptr;
  std::atomic<std::uint64_t> ticket{0};  // the number of parts above, the next unclaimed one below
  std::atomic<int> unfinished{0}, sleepers{0};
  std::atomic<bool> closing{false}, failed{false};
  std::exception_ptr failure;
  std::mutex mutex;
  std::condition_variable alarm;

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start).count(); }

  bool has_work() const {
    const std::uint64_t seen = ticket.load();
    return (seen & 0xffffffff) < (seen >> 32);
  }

  template <class Action>
  void keep_first_failure(Action action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }

  void claim_parts() {
    while (has_work()) {
      const std::uint64_t claim = ticket.fetch_add(1), part = claim & 0xffffffff;
      if (part >= (claim >> 32)) return;
      keep_first_failure([&] { (*job)(static_cast<int>(part)); });
      --unfinished;
    }
  }

  // A yield that takes long shows that another thread wants this core, as a BLAS's do for 0.1 s after each call.
  // Yielding to it forfeits whole time slices, where a sleeper gets the core back when it is woken.
  bool spin_for_work(Clock::time_point& crowded_until) const {
    const Clock::time_point first = Clock::now();
    for (Clock::time_point now = first; !has_work() && !closing;) {
      const bool is_crowded = now < crowded_until;
      if (now - first > (is_crowded ? kCrowdedSpinTime : kSpinTime)) return false;
      if (!is_crowded) std::this_thread::yield();
      const Clock::time_point before = std::exchange(now, Clock::now());
      if (now - before > kSpinTime / 2) crowded_until = now + kCrowdedTime;
    }
    return true;
  }

  void serve() {
    current = this;
    inside_job = true;
    for (Clock::time_point crowded_until; !closing;) {
      claim_parts();
      if (spin_for_work(crowded_until)) continue;
      std::unique_lock lock(mutex);
      ++sleepers;
      alarm.wait(lock, [&] { return has_work() || closing; });
      --sleepers;
    }
  }

  void wake() {
    if (sleepers == 0) return;
    std::lock_guard lock(mutex);
    alarm.notify_all();
  }

  void run(int parts, const std::function<void(int)>& work) {
    while (length(workers) + 1 < threads) keep_off_this_core(workers.emplace_back([this] { serve(); }));
    job = &work;
    unfinished = parts;
    ticket = static_cast<std::uint64_t>(parts) << 32;
    wake();
    inside_job = true;
    claim_parts();
    for (int spins = 0; unfinished > 0; ++spins) {
      if (spins < 4000) continue;
      if (!failed) keep_first_failure(checkpoint);
      std::this_thread::yield();
    }
    inside_job = false;
    if (failed.exchange(false)) std::rethrow_exception(failure);
  }
};

Runtime::Runtime(int threads, double time_limit, std::function<bool()> cancelled)
    : team_(std::make_unique<Team>()), outer_(current) {
  team_->threads = threads;
  team_->time_limit = time_limit;
  team_->cancelled = std::move(cancelled);
  current = team_.get();
}

Runtime::~Runtime() {
  {
    std::lock_guard lock(team_->mutex);
    team_->closing = true;
  }
  team_->wake();
  for (std::thread& worker : team_->workers) worker.join();
  current = outer_;
}

double Runtime::seconds() const { return team_->seconds(); }

int Runtime::get_thread_count() {
  if (team_->threads == 0) team_->threads = get_default_thread_count();
  return team_->threads;
}

void Runtime::start_limit() { team_->deadline = team_->time_limit; }
void Runtime::lift_limit() { team_->deadline = kInfinity; }

int parts_for(double nanoseconds) {
  if (!current || inside_job || nanoseconds < 2 * kLeastShare) return 1;
  if (current->workers.empty() && (current->serial_work += nanoseconds) < kWorthStarting) return 1;
  if (!std::exchange(current->is_large, true)) keep_heap();
  if (current->threads == 0) current->threads = get_default_thread_count();
  return static_cast<int>(std::min<double>(current->threads, nanoseconds / kLeastShare));
}

void parallel(int parts, const std::function<void(int)>& job) {
  if (parts > 1 && current && !inside_job) return current->run(parts, job);
  for (int part = 0; part < parts; ++part) job(part);
}

void checkpoint() {
  if (!current) return;
  if (current->failed) throw Cancelled{};  // another part failed first, and its error is the one reported
  const double now = current->seconds();
  if (now > current->deadline) throw OutOfTime{};
  if (std::this_thread::get_id() != current->owner || now < current->next_poll) return;
  current->next_poll = now + kPollSeconds;
  if (current->cancelled && current->cancelled()) throw Cancelled{};
}

void require_memory(double bytes) {
  if (bytes < 2.5e8) return;
  if (const double spare = available_bytes(); bytes > 0.9 * spare) {
    throw MemoryError(
        text("the problem needs ", bytes / 1e9, " GB more, and can have at most ", 0.9 * spare / 1e9, " GB"));
  }
}

Dense allocate(Index rows, Index columns) {
  const double bytes = 8.0 * static_cast<double>(rows) * static_cast<double>(columns);
  require_memory(bytes);
  Dense matrix(rows, columns);
  if (bytes >= 4e6) advise_huge_pages(matrix.data(), static_cast<std::size_t>(bytes));
  return matrix;
}

}  // namespace sartor
