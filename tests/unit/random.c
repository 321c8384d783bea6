#include <string.h>

#include "unit.h"

/* Knuth's 64-bit linear congruential generator, with its weak low bits folded away. */
uint64_t random_next(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed ^ (*seed >> 32);
}

size_t random_below(uint64_t *seed, size_t limit)
{
    return random_next(seed) % limit;
}

static char random_character(uint64_t *seed, const char *alphabet)
{
    return (char)(alphabet ? alphabet[random_below(seed, strlen(alphabet))]
                           : 1 + (int)random_below(seed, 255));
}

void random_text(uint64_t *seed, const char *alphabet, size_t max_length, struct buffer *out)
{
    buffer_set_length(out, 0);
    for (size_t left = random_below(seed, max_length + 1); left > 0; left--)
        buffer_add_char(out, random_character(seed, alphabet));
}

void random_damage(uint64_t *seed, const char *sample, struct buffer *out)
{
    size_t length = strlen(sample);
    size_t kept = random_below(seed, 4) == 0 ? random_below(seed, length + 1) : length;
    buffer_set_length(out, 0);
    for (size_t i = 0; i < kept; i++) {
        size_t fate = random_below(seed, length + 3);
        if (fate == 0)
            buffer_add_char(out, random_character(seed, NULL));
        else if (fate == 1)
            buffer_repeat(out, sample[i], 1 + random_below(seed, 24));
        else if (fate != 2)
            buffer_add_char(out, sample[i]);
    }
}
