/* Descriptors that the linker gathers into an array, so that there is no list of them to edit. */
#pragma once

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are types and names being declared. */

/* Adds the address of a descriptor to the registry of that name. */
#define REGISTER(registry, descriptor)                                                             \
    static __typeof__(descriptor) *const descriptor##_entry                                        \
        __attribute__((used, section("cgdbg_" #registry))) = &descriptor

/* Declares `item` as a pointer to each pointer in the registry, in no particular order. */
#define REGISTRY_FOREACH(item, registry)                                                           \
    for (__auto_type item = __start_cgdbg_##registry; item < __stop_cgdbg_##registry; item++)

/* For the one file that walks the registry. */
#define DECLARE_REGISTRY(registry, type)                                                           \
    extern type *const __start_cgdbg_##registry[], *const __stop_cgdbg_##registry[]

/* NOLINTEND(bugprone-macro-parentheses) */
