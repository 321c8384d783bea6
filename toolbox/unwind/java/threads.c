#include "unwind/java/threads.h"

enum {
    THREADS_MAX = 65536,
    /* Each of many threads can start a search of them all. This bounds the product. */
    SEARCHED_MAX = 1 << 20,
};

static int compare_tids(const void *a, const void *b)
{
    return COMPARE(((const struct java_thread *)a)->tid, ((const struct java_thread *)b)->tid);
}

pid_t java_thread_tid(const struct vm *vm, uint64_t thread)
{
    return (pid_t)vm_u32(vm, vm_word(vm, thread + vm->at.thread_os_part) + vm->at.thread_tid);
}

static void add_thread(const struct vm *vm, struct java_threads *threads, uint64_t thread)
{
    uint64_t stack_size = vm_word(vm, thread + vm->at.thread_stack_size);
    VEC_PUSH(threads,
             {.tid = java_thread_tid(vm, thread),
              .address = thread,
              .stack = {vm_word(vm, thread + vm->at.thread_stack_end) - stack_size, stack_size},
              .owner_id = vm_word(vm, thread + vm->at.thread_owner_id)});
}

/* A change makes a new list, or in Java 11 a new head or count. */
static void refresh(const struct vm *vm, struct java_threads *threads)
{
    uint64_t list =
        vm_named_word(vm, 0, "ThreadsSMRSupport::_java_thread_list|Threads::_thread_list");
    uint32_t length = vm_u32(vm, vm->release == 11 ? vm_find(vm, "Threads::_number_of_threads")
                                                   : list + vm_find(vm, "ThreadsList::_length"));
    if (list == threads->list && length == threads->length)
        return;
    threads->list = list;
    threads->length = length;
    threads->count = 0;
    uint64_t array = vm_named_word(vm, list, "ThreadsList::_threads");
    uint64_t next = vm_find(vm, "JavaThread::_next"), thread = 0;
    for (uint64_t i = 0; i < MIN(length, THREADS_MAX); i++) {
        if (vm->release == 11)
            thread = i ? vm_word(vm, thread + next) : list;
        else
            thread = vm_word(vm, array + 8 * i);
        if (!thread)
            break;
        add_thread(vm, threads, thread);
    }
    VEC_SORT(threads, compare_tids);
}

static uint64_t look_up(const struct vm *vm, const struct java_threads *threads, pid_t tid)
{
    const struct java_thread key = {.tid = tid}, *thread = VEC_SEARCH(threads, &key, compare_tids);
    return thread && java_thread_tid(vm, thread->address) == tid ? thread->address : 0;
}

uint64_t java_thread_with_tid(const struct vm *vm, struct java_threads *threads, pid_t tid)
{
    uint64_t thread = look_up(vm, threads, tid);
    if (thread)
        return thread;
    refresh(vm, threads);
    return look_up(vm, threads, tid);
}

static bool is_named(const struct vm *vm, const struct java_thread *thread, uint64_t owner)
{
    if (vm->at.thread_owner_id != VM_ABSENT)
        return thread->owner_id == owner &&
               vm_word(vm, thread->address + vm->at.thread_owner_id) == owner;
    /* A lock that was taken before anyone waited names a slot in its owner's stack. */
    return thread->address == owner || owner - thread->stack.start < thread->stack.size;
}

uint64_t java_thread_named_as_owner(const struct vm *vm, const struct java_threads *threads,
                                    uint64_t owner)
{
    VEC_FOREACH (thread, threads)
        if (is_named(vm, thread, owner))
            return java_thread_tid(vm, thread->address) == thread->tid ? thread->address : 0;
    return 0;
}

uint64_t java_thread_with_stack_slot(const struct java_threads *threads, uint64_t slot)
{
    VEC_FOREACH (thread, threads)
        if (slot - thread->stack.start < thread->stack.size)
            return thread->address;
    return 0;
}

uint64_t java_thread_search(struct java_threads *threads,
                            bool (*test)(const void *context, uint64_t thread), const void *context)
{
    VEC_FOREACH (thread, threads) {
        if (++threads->searched_count > SEARCHED_MAX)
            break;
        if (test(context, thread->address))
            return thread->address;
    }
    return 0;
}
