/* Draws stacks of known weights. A line of stdin is a weight and the frames, separated by tabs. */
#include <stdio.h>

#include "base/vec.h"
#include "output/flame_graph.h"

int main(void)
{
    struct {
        VEC_OF(struct flame_stack);
    } stacks = {0};
    size_t size = 0;
    for (char *line = NULL; getline(&line, &size, stdin) > 0; line = NULL) {
        struct {
            VEC_OF(const char *);
        } frames = {0};
        uint64_t weight = strtoull(strtok(line, "\t\n"), NULL, 10);
        for (const char *name; (name = strtok(NULL, "\t\n"));)
            VEC_PUSH(&frames, name);
        VEC_PUSH(&stacks, {frames.items, frames.count, 1, frames.count, weight});
    }
    struct flame_graph graph = {
        .title = "Known stacks", .stacks = stacks.items, .count = stacks.count};
    AUTO_BUFFER struct buffer svg = {0};
    flame_graph_sort(&graph);
    flame_graph_render(&graph, &svg);
    return fputs(svg.data, stdout) < 0;
}
