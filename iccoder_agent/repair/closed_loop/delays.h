// Wakes the delays that end together in the order in which they began, as Icarus does.
//
// Verilator 5.006 keeps them in a heap, so that of `valid <= #1 0` and then `valid <= #1 1` the first may win.
#if VERILATOR_VERSION_INTEGER <= 5006000
class IccoderDelays {
    struct Sleeper {
        uint64_t until;
        std::coroutine_handle<> process;
    };
    VerilatedContext& context;
    std::vector<Sleeper> sleepers;  // The next to wake is last. Most delays are short, so few move for a new one.

    struct Delay {
        std::vector<Sleeper>& sleepers;
        uint64_t until;
        bool await_ready() const { return false; }
        void await_resume() const {}
        void await_suspend(std::coroutine_handle<> process) {
            sleepers.push_back({until, process});
            for (size_t at = sleepers.size() - 1; at && sleepers[at - 1].until <= until; --at)
                std::swap(sleepers[at - 1], sleepers[at]);
        }
    };

public:
    explicit IccoderDelays(VerilatedContext& context) : context{context} {}
    Delay delay(uint64_t ticks, const char* = nullptr, int = 0) { return {sleepers, context.time() + ticks}; }
    bool empty() const { return sleepers.empty(); }
    uint64_t nextTimeSlot() const { return sleepers.back().until; }
    bool awaitingCurrentTime() const { return !empty() && nextTimeSlot() <= context.time(); }
    void resume() {
        while (awaitingCurrentTime()) {
            const std::coroutine_handle<> process = sleepers.back().process;
            sleepers.pop_back();
            process.resume();
        }
    }
};
#define VlDelayScheduler IccoderDelays
#endif
