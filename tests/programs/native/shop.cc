// A C++ program with known call chains.
#include <chrono>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#define OWN_FRAME __attribute__((noipa))

namespace shop {

std::mutex stock;
volatile size_t total;

template <typename Price> struct Cart {
    OWN_FRAME void hot_loop(int items)
    {
        std::map<std::string, Price> prices;
        for (int i = 0; i < items; i++)
            prices["a long name for item " + std::to_string(i)] = i;
        total = prices.size();
    }
};

OWN_FRAME void checkout()
{
    Cart<long>().hot_loop(20000);
    total = 0;
}

OWN_FRAME void serve()
{
    for (std::cout << "ready" << std::endl;; std::cout << "round" << std::endl)
        checkout();
}

OWN_FRAME void reserve_stock()
{
    std::lock_guard<std::mutex> held(stock);
    total = 0;
}

} // namespace shop

int main(int argc, char **argv)
{
    if (argc > 1 && std::string(argv[1]) == "spin")
        shop::serve();
    shop::stock.lock();
    std::thread worker(shop::reserve_stock);
    std::cout << "ready" << std::endl;
    worker.join();
}
