// A server with a pool of threads. `serve` keeps it under load, and the other modes break it.
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.ReentrantLock;

public class Pool {
    interface Job {
        void run() throws Exception;
    }

    static final class Stock {}

    static final Stock stock = new Stock();
    static final ReentrantLock till = new ReentrantLock();
    static final CyclicBarrier bothHoldOne = new CyclicBarrier(2);

    static Runnable unchecked(Job job) {
        return () -> {
            try {
                job.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
    }

    static void start(int count, String name, Job job) {
        for (int i = 1; i <= count; i++) new Thread(unchecked(job), name + "-" + i).start();
    }

    static void answer(Socket socket) throws Exception {
        for (int request; (request = socket.getInputStream().read()) >= 0; ) {
            synchronized (stock) {
                Thread.sleep(2);
            }
            till.lock();
            Thread.sleep(1);
            till.unlock();
            socket.getOutputStream().write(request);
        }
    }

    static void serve(int threads) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        ServerSocket listener = new ServerSocket(8080, 64, loopback);
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        ((ThreadPoolExecutor) pool).prestartAllCoreThreads();
        start(1, "acceptor", () -> {
            while (true) {
                Socket socket = listener.accept();
                pool.execute(unchecked(() -> answer(socket)));
            }
        });
        start(4, "client", () -> {
            Socket socket = new Socket(loopback, 8080);
            do {
                Thread.sleep(5);
                socket.getOutputStream().write(1);
            } while (socket.getInputStream().read() >= 0);
        });
    }

    static void sell() throws Exception {
        synchronized (stock) {
            bothHoldOne.await();
            till.lock();
        }
    }

    static void refund() throws Exception {
        till.lock();
        bothHoldOne.await();
        countStock();
    }

    static void countStock() {
        synchronized (stock) {
            stock.notify();
        }
    }

    static void reloadPrices() throws Exception {
        synchronized (stock) {
            start(5, "handler", Pool::countStock);
            while (true) Thread.sleep(100);
        }
    }

    static final java.util.concurrent.Phaser bothInitializing = new java.util.concurrent.Phaser(2);

    static class Currency {
        static final int DIGITS = bothInitializing.arriveAndAwaitAdvance() + Price.SCALE;
    }

    static class Price {
        static final int SCALE = bothInitializing.arriveAndAwaitAdvance() + Currency.DIGITS;
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("serve")) {
            serve(200);
        } else if (args[0].equals("cycle")) {
            start(1, "seller", Pool::sell);
            start(1, "refunder", Pool::refund);
        } else if (args[0].equals("classes")) {
            new Thread(Currency::new, "loader-1").start();
            new Thread(Price::new, "loader-2").start();
            bothInitializing.awaitAdvance(0);
        } else {
            start(1, "reloader", Pool::reloadPrices);
        }
        System.out.println("ready");
        Thread.sleep(900_000);
        System.exit(0);
    }
}
