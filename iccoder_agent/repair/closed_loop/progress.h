// Tells a run that has hung from one that goes on, long before its watchdog would.
//
// A run that makes progress keeps giving its variables values that they have not had lately: new data, addresses and
// counts. In a deadlock or a livelock only a few do so, such as the seeds and the cycle counter.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

class Progress {
    static constexpr size_t CHUNK = 64, REMEMBERED = 4;  // Words that are compared at once; values of each.
    static constexpr size_t SLOTS_PER_LOOK = 256, WORDS_PER_SLOT = 64;
    static constexpr double STALLED_BELOW = 0.3, STEP = 1.1;
    const char* const state;
    const size_t words, slots_per_look;
    std::vector<uint32_t> latest, earlier;
    size_t slots = 0;
    double usual = 0;  // Creeps towards the median count of new values, over the looks that showed progress.

    size_t new_values() {
        size_t count = 0;
        for (size_t start = 0; start < words; start += CHUNK) {
            const size_t size = std::min(CHUNK, words - start);
            if (!std::memcmp(&latest[start], state + 4 * start, 4 * size)) continue;
            for (size_t word = start; word < start + size; ++word) {
                uint32_t value, *known = &earlier[word * REMEMBERED];
                std::memcpy(&value, state + 4 * word, 4);
                if (value == latest[word]) continue;
                latest[word] = value;
                bool is_known = false;
                for (size_t age = 0; age < REMEMBERED; ++age) is_known |= known[age] == value;
                if (is_known) continue;
                for (size_t age = REMEMBERED - 1; age; --age) known[age] = known[age - 1];
                known[0] = value, ++count;
            }
        }
        return count;
    }

public:
    uint64_t last_look = 0, last_seen = 0, longest_pause = 0;  // In simulated time. A pause is a stall that ended.

    Progress(const void* variables, size_t bytes)
        : state{static_cast<const char*>(variables)},
          words{bytes / 4},
          slots_per_look{std::max(SLOTS_PER_LOOK, words / WORDS_PER_SLOT)},
          latest(words),
          earlier(words * REMEMBERED) {}

    void after_slot(uint64_t time) {
        if (slots++ % slots_per_look) return;
        const double count = new_values();
        last_look = time;
        if (slots == 1 || count < STALLED_BELOW * usual) return;
        usual = count > usual ? std::min(count, 2 + usual * STEP) : usual / STEP;
        longest_pause = std::max(longest_pause, time - last_seen), last_seen = time;
    }
};
