// Runs trials of a design with mutant schemata, each in a fork of this process, and records what each printed.
//
// ICCODER_PLAN names a file. It has a line "CPU-MICROSECONDS END-TIME PAUSE UNTIL SHAPES", that many failing lines, and
// a line for each trial: "START SALT COUNT" and COUNT pairs "SELECTOR CHOICE". This process runs the original, and forks
// each trial when it has reached START (in seconds, ascending). A trial stops once the instant at which it printed a
// failing line is over, or once a stall that began before UNTIL has outlasted PAUSE (see progress.h, which goes first).
// For each, trials.out gets a line "STATUS END-TIME LAST-PROGRESS LONGEST-PAUSE CPU-MICROSECONDS TICK LENGTH" and its
// log. The times are in ticks, and TICK is in femtoseconds.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>
#include <string>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <vector>

#include "Vtop.h"
#include "Vtop__Syms.h"
#include "verilated.h"

namespace {
enum Status { ENDED, STOPPED_AT_FAILURE, DIED, GAVE_AN_ERROR, STALLED };
constexpr size_t HALF_OF_LOG = 1 << 15;  // Of a longer log, the start and the end are kept.
constexpr int MOST_FILES = 64;
struct Record {
    Status status;
    uint64_t time, last_progress, longest_pause, microseconds;
    size_t length;
    char log[2 * HALF_OF_LOG];
} original, *record = &original;
unsigned choices[1 << 16], *selectors[1 << 16], salt;
std::set<std::string> failing_shapes;
std::string line_so_far;
bool has_failed = false;
Vtop* running;
Progress* progress;
uint64_t longest_pause, watched_until;

// Without spaces, and without the words that may be numbers, except 0: `0 words differ` is no failure.
std::string shape(const std::string& line) {
    std::string kept, word;
    for (char letter : line + " ") {
        if (std::isalnum(static_cast<unsigned char>(letter))) {
            word += letter;
            continue;
        }
        if (word.find_first_not_of("0123456789abcdefxzABCDEFXZ") != std::string::npos || word == "0") kept += word;
        if (!std::isspace(static_cast<unsigned char>(letter))) kept += letter;
        word.clear();
    }
    return kept;
}

ssize_t capture(void*, const char* text, size_t size) {
    for (size_t at = 0; at < size; ++at) {
        if (record->length == sizeof record->log) {
            std::memmove(record->log + HALF_OF_LOG, record->log + HALF_OF_LOG * 3 / 2, HALF_OF_LOG / 2);
            record->length = HALF_OF_LOG * 3 / 2;
        }
        record->log[record->length++] = text[at];
        if (text[at] != '\n') {
            line_so_far += text[at];
            continue;
        }
        has_failed = has_failed || failing_shapes.count(shape(line_so_far));
        line_so_far.clear();
    }
    return size;
}

bool has_stalled() {
    return progress->last_seen < watched_until && progress->last_look - progress->last_seen > longest_pause;
}

// Runs the instants before `end`, and says whether the run is over. The context's time is then that of the next one.
bool run_until(VerilatedContext& context, Vtop& model, double end) {
    static bool is_over = false;
    while (!is_over && context.time() < end) {
        record->time = context.time();
        model.eval();
        progress->after_slot(record->time);
        is_over = has_failed || (record != &original && has_stalled()) || context.gotFinish() || !model.eventsPending();
        if (!is_over) context.time(model.nextTimeSlot());
    }
    return is_over;
}

[[noreturn]] void conclude() {
    const VerilatedContext& context = *Verilated::threadContextp();
    const Status cut = context.gotFinish() ? ENDED : has_failed ? STOPPED_AT_FAILURE : has_stalled() ? STALLED : ENDED;
    if (cut == ENDED) running->final();
    timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    record->microseconds = used.tv_sec * 1000000 + used.tv_nsec / 1000;
    record->last_progress = progress->last_seen, record->longest_pause = progress->longest_pause;
    record->status = cut == ENDED && context.gotError() ? GAVE_AN_ERROR : cut;
    _exit(0);
}

[[noreturn]] void run_trial(VerilatedContext& context, Vtop& model, long microseconds, double end) {
    const itimerval limit{{0, 0}, {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    if (salt) context.randSeed(salt);
    running = &model;
    std::atexit(conclude);  // Verilator 5.006 exits at a second `$finish`.
    if (run_until(context, model, end ?: INFINITY)) conclude();
    _exit(0);
}
}  // namespace

// Called as each selector is initialised. A trial that starts later needs its address.
unsigned iccoder_selector(int number, unsigned* address) {
    selectors[number] = address;
    return choices[number];
}

// The generator of IEEE 1364, which Icarus uses: a seed's next state, and a state as a number within a range.
unsigned iccoder_next(unsigned seed) {
    return 69069u * (seed ? seed : 259341593u) + 1;
}

static double uniform(unsigned state, double low, double high) {
    if (salt) state = (state ^ salt * 0x9e3779b1u) * 0x85ebca6bu;
    const double fraction = 1 + (state >> 9) / 8388608.0;
    return (high - low) * (fraction + fraction / 8388608.0 - 1) + low;
}

unsigned iccoder_random(unsigned state) {
    const double drawn = (uniform(state, -2147483648.0, 2147483647.0) + 2147483648.0) / 4294967295.0 * 4294967296.0 - 2147483648.0;
    return static_cast<long>(drawn >= 0 ? drawn : drawn - 1);
}

unsigned iccoder_range(unsigned state, unsigned one, unsigned other) {
    const unsigned low = std::min(one, other), high = std::max(one, other);
    return std::min<double>(high, uniform(state, low, high + 1.0));
}

unsigned iccoder_between(unsigned state, int low, int high) {
    if (low >= high) return low;
    const double drawn = uniform(state, low, high + 1.0);
    return std::min<long>(high, drawn >= 0 ? drawn : drawn - 1);
}

int main(int argc, char** argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    context.fatalOnError(false);
    context.errorLimit(1 << 30);
    context.threads(1);
    Vtop model{&context, ""};
    progress = new Progress{model.rootp->vlSymsp, sizeof(Vtop__Syms)};
    auto* shared = static_cast<Record*>(mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    std::ifstream plan{std::getenv("ICCODER_PLAN")};
    std::FILE* results = std::fopen(std::getenv("ICCODER_RESULTS"), "w");
    stdout = fopencookie(nullptr, "w", {nullptr, capture, nullptr, nullptr});
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    long microseconds = 0;
    size_t count = 0;
    double start, end = 0;
    plan >> microseconds >> end >> longest_pause >> watched_until >> count;
    for (std::string line; std::getline(plan >> std::ws, line) && (failing_shapes.insert(shape(line)), --count);) {}
    for (unsigned own_salt; plan >> start >> own_salt >> count;) {
        std::vector<std::pair<unsigned short, unsigned>> settings(count);
        for (auto& [selector, choice] : settings) plan >> selector >> choice;
        run_until(context, model, start * std::pow(10, -context.timeprecision()));
        std::memcpy(shared, &original, offsetof(Record, log) + original.length);
        shared->status = DIED, shared->microseconds = microseconds;
        off_t offsets[MOST_FILES];  // A fork shares its position in each file that the testbench has open.
        for (int file = 0; file < MOST_FILES; ++file) offsets[file] = lseek(file, 0, SEEK_CUR);
        const pid_t child = fork();
        if (child == 0) {
            record = shared, salt = own_salt;
            for (auto [selector, choice] : settings) *(selectors[selector] ?: choices + selector) = choice;
            run_trial(context, model, microseconds, end);
        }
        if (child < 0 || waitpid(child, nullptr, 0) < 0) return 1;
        for (int file = 0; file < MOST_FILES; ++file) lseek(file, offsets[file], SEEK_SET);
        const size_t length = std::min(shared->length, sizeof shared->log);
        std::fprintf(results, "%d %lu %lu %lu %lu %.0f %zu\n", shared->status, shared->time, shared->last_progress,
                     shared->longest_pause, shared->microseconds, std::pow(10, 15 + context.timeprecision()), length);
        std::fwrite(shared->log, 1, length, results);
        std::fflush(results);
    }
    _exit(0);
}
