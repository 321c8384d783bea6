/* What each resting thread waits for early in the window, and who is at the other end. */
#pragma once

#include "collect/proc/wait_objects.h"
#include "evidence/evidence.h"

/* clang-format off */
#define PARTY_FIELDS(F) \
    F(GAUGE, host_pid) \
    F(GAUGE, host_ppid) \
    F(GAUGE, pid) /* as its own container sees it */ \
    F(TEXT, comm) \
    F(TEXT, state) \
    F(TEXT, call) /* that its main thread is in */ \
    F(GAUGE, threads) \
    F(GAUGE, age_usec) \
    F(FLAG, is_member) \
    F(TEXT, container) /* if it is in another */ \
    F(FLAG, is_paused) \
    F(GAUGE, fd) \
    F(TEXT, lock_type) \
    F(FLAG, has_inherited) /* the lock, from the process that took it */ \
    F(GAUGE, read_bytes) /* from all its descriptors, in the rest of the window */
DEFINE_STRUCT(party_facts, PARTY_FIELDS)

#define WAIT_FIELDS(F) \
    F(GAUGE, host_tid) \
    F(TEXT, kind) \
    F(TEXT, call) \
    F(GAUGE, fd) \
    F(GAUGE, inode) \
    F(TEXT, path) \
    F(TEXT, mount_point) \
    F(TEXT, mount_type) \
    F(GAUGE, address) \
    F(GAUGE, owner_tid) /* of a mutex */ \
    F(FLAG, is_shared) \
    F(GAUGE, party) /* an index into `parties` */
DEFINE_STRUCT(wait_facts, WAIT_FIELDS)

#define WAITS_FIELDS(F) \
    F(PROBLEM, problem) \
    F(LIST, waits, wait_facts, .is_incidental = true) /* in order of host TID */ \
    F(LIST, parties, party_facts, .is_incidental = true)
DEFINE_STRUCT(waits_evidence, WAITS_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_waits;

/* These take NULL, and give NULL or WAIT_NONE if it is not there. */
const struct wait_facts *waits_find(const struct waits_evidence *evidence, struct figure host_tid);
const struct party_facts *waits_party(const struct waits_evidence *evidence,
                                      const struct wait_facts *wait);
enum wait_kind wait_kind_of(const struct wait_facts *wait);
