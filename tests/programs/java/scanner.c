/* Built with no unwind table and no frame pointer, as some native libraries are. */
#include <stdio.h>
#include <unistd.h>

void Java_com_example_Shop_scanBarcode(void);

void Java_com_example_Shop_scanBarcode(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
