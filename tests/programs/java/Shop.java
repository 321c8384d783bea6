package com.example;

import java.io.FileOutputStream;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryUsage;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Usage: Shop spin | mixed | hang [POOL_THREADS] | heap | jni */
public class Shop {
    static volatile long sink;

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
        case "spin":
            serve(); // main serves
            break;
        case "mixed":
            serveMixed();
            break;
        case "jni":
            System.load("/app/libscanner.so");
            scanBarcode(); // main scans
            break;
        case "heap":
            reportHeap();
            break;
        case "hoard":
            hoard();
            break;
        default:
            hang(arguments.length > 1 ? Integer.parseInt(arguments[1]) : 4); // main hangs
        }
    }

    static void serve() {
        for (int round = 0;; round++) {
            for (int i = 0; i < 1000; i++)
                sink = checkout(i); // serve checks out
            System.out.println(round == 20 ? "ready" : "round");
        }
    }

    /* A cache that is never trimmed, until the heap has just enough room left for one request. */
    static void hoard() {
        java.util.LinkedList<long[]> cache = new java.util.LinkedList<>();
        System.out.print("");
        try {
            for (;;)
                cache.add(new long[8]);
        } catch (OutOfMemoryError full) {
            for (int spare = cache.size() / 25; spare > 0; spare--)
                cache.removeLast();
        }
        System.out.println("ready");
        for (;;) {
            cache.add(new long[8]);
            cache.removeFirst();
        }
    }

    static long checkout(long cart) {
        return hot_loop(cart) + 1; // checkout loops
    }

    static long hot_loop(long value) {
        for (int i = 0; i < 2000; i++)
            value = value * 31 + (value >>> 7);
        return value;
    }

    /* What a service does: allocation, interface calls, intrinsics, exceptions, JNI, system calls. */

    interface Price {
        long of(long amount);
    }

    static final Price[] PRICES = {a -> a + 1, a -> a * 3, a -> a ^ 5, a -> (long)Math.log(a + 2)};

    static void serveMixed() throws Exception {
        FileOutputStream log = new FileOutputStream("/dev/null");
        Deflater deflater = new Deflater();
        for (int round = 0;; round++) {
            byte[] page = render(fillCarts());
            CRC32 checksum = new CRC32();
            checksum.update(page);
            deflater.reset();
            deflater.setInput(page, 0, 4000);
            deflater.finish();
            deflater.deflate(new byte[8000]);
            for (int i = 0; i < 200; i++) {
                log.write(page, 0, 10);
                sink += parse(i % 8 == 0 ? "free" : "12") + System.nanoTime();
            }
            for (int i = 0; i < 30000; i++)
                sink += PRICES[i & 3].of(i);
            System.out.println(round == 20 ? "ready" : "round");
        }
    }

    static Map<String, List<Integer>> fillCarts() {
        Map<String, List<Integer>> carts = new HashMap<>();
        for (int i = 0; i < 5000; i++)
            carts.computeIfAbsent("cart-" + i % 500, name -> new ArrayList<>()).add(i * 7919 % 1000);
        return carts;
    }

    static synchronized byte[] render(Map<String, List<Integer>> carts) {
        StringBuilder page = new StringBuilder();
        carts.forEach((name, items) -> {
            items.sort(null);
            page.append(String.format("%s: %d", name, items.stream().mapToInt(i -> i).sum()));
            page.append(items);
        });
        return page.toString().getBytes();
    }

    static int parse(String price) {
        try {
            return Integer.parseInt(price);
        } catch (NumberFormatException error) {
            return 0;
        }
    }

    /* Threads that wait for ever. */

    static class Stock {}

    static class Till {}

    static final CountDownLatch BOTH_HOLD_ONE = new CountDownLatch(2);

    static Object lockBoth(Object first, Object second) throws Exception {
        synchronized (first) {
            BOTH_HOLD_ONE.countDown();
            BOTH_HOLD_ONE.await();
            synchronized (second) { return second; } // the deadlock
        }
    }

    static Object nap() throws Exception {
        Thread.sleep(Long.MAX_VALUE / 2); // the sleep
        return null;
    }

    static Object awaitDelivery(Object stock) throws Exception {
        synchronized (stock) {
            for (;;)
                stock.wait(); // the wait
        }
    }

    static Object acceptCustomer(ServerSocket door) throws Exception {
        return door.accept(); // the accept
    }

    static native void scanBarcode();

    static Thread start(String name, Callable<Object> body) {
        Thread thread = new Thread(() -> {
            try {
                body.call();
            } catch (Exception error) {
                error.printStackTrace();
            }
        }, name);
        thread.start();
        return thread;
    }

    static void awaitState(Thread thread, Thread.State state) throws Exception {
        while (thread.getState() != state)
            Thread.sleep(1);
    }

    static boolean isInNativeAccept(Thread thread) {
        StackTraceElement[] frames = thread.getStackTrace();
        return frames.length > 0 && frames[0].isNativeMethod() &&
            frames[0].getMethodName().toLowerCase().contains("accept");
    }

    static void hang(int poolSize) throws Exception {
        Object stock = new Stock(), till = new Till();
        ServerSocket door = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Thread acceptor = start("acceptor", () -> acceptCustomer(door));
        Thread first = start("takes-stock-then-till", () -> lockBoth(stock, till));
        Thread second = start("takes-till-then-stock", () -> lockBoth(till, stock));
        awaitState(first, Thread.State.BLOCKED);
        awaitState(second, Thread.State.BLOCKED);
        awaitState(start("sleeper-\u00e9\u20ac", Shop::nap), Thread.State.TIMED_WAITING);
        awaitState(start("waiter-\u00e9", () -> awaitDelivery(new Stock())), Thread.State.WAITING);
        ReentrantLock ledger = new ReentrantLock();
        ledger.lock();
        awaitState(start("auditor", Executors.callable(ledger::lock)), Thread.State.WAITING);

        List<Thread> workers = new ArrayList<>();
        ((ThreadPoolExecutor)Executors.newFixedThreadPool(poolSize, work -> {
            workers.add(new Thread(work, "order-pool-worker-" + workers.size()));
            return workers.get(workers.size() - 1);
        })).prestartAllCoreThreads();
        for (Thread worker : workers)
            awaitState(worker, Thread.State.WAITING);
        while (!isInNativeAccept(acceptor))
            Thread.sleep(1);

        /* The objects move, so that a reader of stale addresses is caught. */
        System.gc();
        System.out.println("ready");
        first.join(); // the join
    }

    static void reportHeap() throws Exception {
        List<byte[]> kept = new ArrayList<>();
        for (int i = 0; i < 20000; i++) {
            kept.add(new byte[10000]);
            if (i % 10 != 0)
                kept.remove(kept.size() - 1);
        }
        System.gc();
        kept.add(new byte[8 << 20]); // no collection has seen this one
        printHeap();
        System.out.println("ready");
        for (;; sink = kept.size()) {
            Thread.sleep(100);
            printHeap();
        }
    }

    static void printHeap() {
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        long count = 0, milliseconds = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            if (collector.getName().endsWith("Cycles"))
                continue;
            count += collector.getCollectionCount();
            milliseconds += collector.getCollectionTime();
        }
        System.out.println(String.format(
            "{\"used\": %d, \"committed\": %d, \"max\": %d, \"gc_count\": %d, \"gc_ms\": %d, " +
                "\"uptime_ms\": %d, \"version\": \"%s\"}",
            heap.getUsed(), heap.getCommitted(), Runtime.getRuntime().maxMemory(), count,
            milliseconds, ManagementFactory.getRuntimeMXBean().getUptime(),
            System.getProperty("java.version")));
    }
}
