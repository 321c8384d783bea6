// go:build cgo

#include <unistd.h>

void calledBack(void);
void c_checkout(void);
void c_wait(void);
void c_call_back(void);

static volatile unsigned long total;

__attribute__((noinline)) static void c_hot_loop(void)
{
    for (unsigned long i = 0; i < 1000000; i++)
        total += i;
}

void c_checkout(void)
{
    c_hot_loop();
    total++;
}

void c_wait(void)
{
    for (;;)
        pause();
}

void c_call_back(void)
{
    calledBack();
    total++;
}
