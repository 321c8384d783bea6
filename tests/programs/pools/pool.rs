// Idle workers that share one receiver. One waits for a job, and the others for its mutex.
use std::sync::{mpsc, Arc, Mutex};
use std::{thread, time::Duration};

fn main() {
    let (_sender, receiver) = mpsc::channel::<u32>();
    let jobs = Arc::new(Mutex::new(receiver));
    for _ in 0..4 {
        let jobs = Arc::clone(&jobs);
        thread::spawn(move || loop {
            let job = jobs.lock().unwrap().recv();
            println!("{:?}", job);
        });
    }
    println!("ready");
    thread::sleep(Duration::from_secs(900));
}
