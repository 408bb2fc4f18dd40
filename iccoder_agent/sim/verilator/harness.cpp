// Compiled with each model, as MODEL. It dumps, keeps the log and the dump whole when the run is stopped, and with
// ICCODER_MAIN runs a testbench that is Verilog alone.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace {
VerilatedVcdC* dump = nullptr;
volatile std::sig_atomic_t is_dumping = 0, is_stopped = 0;
const pid_t owner = getpid();  // A bench may fork.

void close_dump() {
    if (dump && getpid() == owner) dump->close();
}

void stop(int) {
    is_stopped = 1;
    if (is_dumping) return;
    close_dump();
    _exit(128 + SIGTERM);
}

const bool is_set_up = [] {
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    std::signal(SIGTERM, stop);
    return true;
}();

void open_dump(MODEL* model) {
#if ICCODER_CAN_DUMP
    if (const char* name = std::getenv("ICCODER_DUMP")) {
        model->contextp()->traceEverOn(true);
        dump = new VerilatedVcdC;
        model->trace(dump, 99);
        dump->open(name);
        std::atexit(close_dump);
    }
#endif
}

void write_dump(uint64_t time) {
    if (!dump || getpid() != owner) return;
    is_dumping = 1;
    dump->dump(time);
    is_dumping = 0;
    if (is_stopped) stop(0);
}
}  // namespace

// A C++ bench need not count time, so each `eval` takes at least one tick.
void iccoder_evaluated(MODEL* model) {
    static MODEL* const first = (open_dump(model), model);
    static uint64_t next = 0;
    if (!dump || model != first) return;
    next = std::max(next, model->contextp()->time());
    write_dump(next++);
}

#if ICCODER_MAIN
int main(int argc, char** argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    context.fatalOnError(false);  // So that the instant of a $fatal is dumped too.
    context.errorLimit(1 << 30);  // The run goes on after $error, as the standard has it.
    context.traceEverOn(true);
    MODEL model{&context, ""};
    open_dump(&model);
    uint64_t until = UINT64_MAX;
    if (const char* ticks = std::getenv("ICCODER_TICKS")) {
        until = std::strtoull(ticks, nullptr, 10);
        int tick = std::atoi(std::getenv("ICCODER_TICK"));
        for (; tick > context.timeprecision(); --tick) until *= 10;
        for (; tick < context.timeprecision(); ++tick) until /= 10;
    }
    while (true) {
        model.eval();
        write_dump(context.time());
        if (context.gotFinish() || !model.eventsPending()) break;
        if (model.nextTimeSlot() > until) {
            if (context.time() < until) write_dump(until);
            std::fputs(std::getenv("ICCODER_DURATION_REACHED"), stdout);
            break;
        }
        context.time(model.nextTimeSlot());
    }
    model.final();
    close_dump();
    return context.gotError();
}
#endif
