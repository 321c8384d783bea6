/* A full-screen view that gives the terminal back as it found it, however the program ends. */
#pragma once

#include "output/output.h"

enum screen_event {
    SCREEN_DEADLINE = -1,
    SCREEN_REDRAW = -2, /* it was resized, or came back from the background */
    SCREEN_QUIT = -3,
    SCREEN_UP = 256,
    SCREEN_DOWN,
    SCREEN_RIGHT,
    SCREEN_LEFT,
    SCREEN_PAGE_UP,
    SCREEN_PAGE_DOWN,
    SCREEN_HOME,
    SCREEN_END,
    SCREEN_ENTER,
    SCREEN_ESCAPE,
    SCREEN_BACKSPACE,
};

/* Whether there is a terminal both to draw on and to read keys from. */
bool screen_is_available(const struct output *out);

/* There is one screen at a time. */
int screen_open(struct output *out, struct error *err);
void screen_close(void);

/* Clears it, and returns its height in lines. */
size_t screen_begin_frame(void);
/* Returns a key, or an enum screen_event. */
int screen_wait(uint64_t deadline_usec);

/*
 * Runs `work` in a child on the ordinary screen, where its output stays, and comes back after a
 * key. Ctrl-C ends only the child. Returns SCREEN_REDRAW or SCREEN_QUIT.
 */
int screen_run_aside(int (*work)(const void *context), const void *context);
