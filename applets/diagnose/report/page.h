/* What a report shows, and the sections that write it as HTML. */
#pragma once

#include "base/buffer.h"
#include "diagnose/diagnosis.h"
#include "evidence/log_end.h"
#include "store/history.h"

enum report_source {
    SOURCE_LIVE,
    SOURCE_BUNDLE,
    SOURCE_RECORDING,
};

/* One window of the container, and what the rules make of it. */
struct moment {
    const char
        *occasion; /* why it is shown: "when it was throttled most"; NULL if it is the only one */
    uint64_t time_usec; /* only with an occasion */
    struct incident incident;
    struct diagnosis diagnosis;
    struct recorded recorded; /* empty unless it is from the recording */
};

struct shown_log {
    char *heading; /* or NULL */
    struct log_evidence log;
};

/* A zeroed one is empty. */
struct report {
    enum report_source source;
    /* The first is the latest. The host has none. */
    struct {
        VEC_OF(struct moment);
    } moments;
    struct history history;
    bool is_history_recorded;
    struct string_list notes; /* sentences on what could not be read */
    struct {
        VEC_OF(struct shown_log);
    } logs;
    bool hides_logs;
};

struct page {
    const struct report *report;
    const char *nonce;
    struct buffer html;
    const char *left_out; /* why the section that is being written has nothing to show */
};

int page_render(const struct report *report, struct buffer *html, struct error *err);

void page_add_findings(struct page *page);
void page_add_charts(struct page *page);
void page_add_events(struct page *page);
void page_add_processes(struct page *page);
void page_add_stacks(struct page *page);
void page_add_flame_graphs(struct page *page);
void page_add_log(struct page *page);

/* In place of writing anything. The page lists such sections together, with their reasons. */
void page_leave_out(struct page *page, const char *reason);
/* Says why a part of a section is missing. */
void page_add_absence(struct page *page, const char *what, const char *reason);
/* As "2026-01-31 12:00:05" in local time, of a time in RFC 3339. */
struct short_text page_time(const char *time);
/* 0 if the text is NULL or no such time. */
uint64_t usec_of_time(const char *time);
