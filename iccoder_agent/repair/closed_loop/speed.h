// Makes a trial's program quicker to build and to run. It goes first, so that it applies to the model's code.

// The scheduler loops over a few flags at every step. The other passes are slow on a model's very long functions.
#pragma GCC optimize("peel-loops,no-tree-dse,no-dse,no-tree-dominator-opts,no-tree-pta,no-ipa-modref")

// Verilator 5.006 calls this for every awaited event at every step, nearly always with nothing to move. Out of line,
// that is up to half of a trial.
#if VERILATOR_VERSION_INTEGER <= 5006000
[[gnu::noinline]] static void iccoder_move(std::vector<VlCoroutineHandle>& from, std::vector<VlCoroutineHandle>& to) {
    for (auto& waiting : from) to.push_back(std::move(waiting));
    from.clear();
}

[[gnu::always_inline]] inline void VlTriggerScheduler::commit(const char*) {
    if (!m_uncommitted.empty()) iccoder_move(m_uncommitted, m_ready);
}

// It also tests and merges its triggers one at a time, which with several clocks is a third of a trial.
template <size_t SIZE>
class IccoderTriggers {
    static constexpr size_t WORDS = (SIZE + 7) / 8;
    union {
        uint64_t words[WORDS] = {};
        bool flags[8 * WORDS];
    };

public:
    [[gnu::always_inline]] bool& at(size_t index) { return flags[index]; }
    [[gnu::always_inline]] void clear() {
        for (uint64_t& word : words) word = 0;
    }
    [[gnu::always_inline]] bool any() const {
        uint64_t all = 0;
        for (uint64_t word : words) all |= word;
        return all;
    }
    [[gnu::always_inline]] void set(const IccoderTriggers& other) {
        for (size_t at = 0; at < WORDS; ++at) words[at] |= other.words[at];
    }
    [[gnu::always_inline]] void andNot(const IccoderTriggers& one, const IccoderTriggers& other) {
        for (size_t at = 0; at < WORDS; ++at) words[at] = one.words[at] & ~other.words[at];
    }
};
#define VlTriggerVec IccoderTriggers
#endif
