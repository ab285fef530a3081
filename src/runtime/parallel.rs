//! Runs indexed tasks on the thread pool and delivers their results, including errors, in index order. This ordering
//! makes query results independent of the thread count.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Error, Result};

/// The number of unconsumed items that [`run_ordered`] buffers per thread before producers block.
const BACKLOG_PER_THREAD: usize = 12;

/// Locks `mutex`, ignoring poisoning: the panic that poisoned it is already propagating to the caller.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `run_task` in parallel for each index in `0..task_count`. After a failure no further task starts, and the
/// error with the lowest index is returned.
pub fn map_indices<T: Send>(task_count: usize, run_task: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    map_each(0..task_count, run_task)
}

/// Runs like [`map_indices`], but passes each of `items` by value, such as disjoint mutable slices.
pub fn map_each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    run_task: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let items: Vec<I> = items.into_iter().collect();
    let results: Vec<Mutex<Option<Result<T>>>> = items.iter().map(|_| Mutex::default()).collect();
    let queue = Mutex::new(items.into_iter().zip(&results));
    let claim_next = || lock(&queue).next();
    run_on_threads(results.len(), || {
        while let Some((item, slot)) = claim_next() {
            let result = run_task(item);
            if result.is_err() {
                lock(&queue).by_ref().for_each(drop);
            }
            *lock(slot) = Some(result);
        }
    });
    results.iter().map_while(|slot| lock(slot).take()).collect()
}

/// Splits `items` into consecutive slices of the given `lengths`.
pub fn split_by_lengths<T>(mut items: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    let split_next = |len| items.split_off_mut(..len).expect("the lengths fit the slice");
    lengths.into_iter().map(split_next).collect()
}

/// Returns the offset at which each of consecutive slices with the given `lengths` starts.
pub fn compute_offsets(lengths: impl IntoIterator<Item = usize>) -> impl Iterator<Item = usize> {
    lengths.into_iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len)))
}

/// Runs `worker` once on each of up to `max_threads` threads.
fn run_on_threads(max_threads: usize, worker: impl Fn() + Sync) {
    if max_threads <= 1 {
        return worker();
    }
    rayon::scope(|scope| {
        for _ in 1..max_threads.min(rayon::current_num_threads()) {
            scope.spawn(|_| worker());
        }
        worker();
    });
}

/// Calls `produce` in parallel for each index in `0..task_count`, and passes the emitted items to `consume`, one at a
/// time and in task order. Producers block when the consumer falls behind, which bounds memory use.
///
/// Returns `Break` if the consumer stopped the work early.
pub fn run_ordered<T: Send>(
    task_count: usize,
    produce: impl Fn(usize, &mut dyn FnMut(T) -> Result<()>) -> Result<()> + Sync,
    consume: impl FnMut(T) -> Result<ControlFlow<()>> + Send,
) -> Result<ControlFlow<()>> {
    thread_local! {
        static IS_PRODUCING: Cell<bool> = const { Cell::new(false) };
    }
    // A thread that blocks inside a task may steal another worker's rayon job. That worker must not start, or it could
    // deadlock waiting for the task that is suspended lower on the same stack.
    let is_nested = IS_PRODUCING.get();
    let queue = OrderedQueue {
        state: Mutex::new(QueueState {
            head_index: 0,
            task_messages: VecDeque::new(),
            backlog: 0,
            is_consuming: false,
            early_result: None,
        }),
        state_changed: Condvar::new(),
        consume: Mutex::new(consume),
        max_backlog: BACKLOG_PER_THREAD * rayon::current_num_threads(),
    };
    let next_task_index = AtomicUsize::new(0);
    run_on_threads(if is_nested { 1 } else { task_count }, || {
        if IS_PRODUCING.replace(true) && !is_nested {
            return;
        }
        let _guard = OnDrop(|| {
            IS_PRODUCING.set(is_nested);
            if std::thread::panicking() {
                queue.abort();
            }
        });
        while let task_index = next_task_index.fetch_add(1, Relaxed)
            && task_index < task_count
        {
            let result = produce(task_index, &mut |item| queue.push(task_index, Message::Item(item)));
            if queue.push(task_index, Message::End(result)).is_err() {
                break;
            }
        }
    });
    lock(&queue.state).early_result.take().unwrap_or(Ok(ControlFlow::Continue(())))
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

enum Message<T> {
    Item(T),
    End(Result<()>),
}

/// The reordering queue between the producers and the consumer. A producer that finds no consumer active drains the
/// head of the queue itself, so no dedicated consumer thread is needed.
struct OrderedQueue<T, C> {
    state: Mutex<QueueState<T>>,
    state_changed: Condvar,
    consume: Mutex<C>,
    max_backlog: usize,
}

struct QueueState<T> {
    /// The index of the task whose items are consumed next.
    head_index: usize,
    /// The pending messages of task `head_index` and of each later task.
    task_messages: VecDeque<VecDeque<Message<T>>>,
    backlog: usize,
    is_consuming: bool,
    /// Set when an error or the consumer stops the run early.
    early_result: Option<Result<ControlFlow<()>>>,
}

impl<T, C: FnMut(T) -> Result<ControlFlow<()>>> OrderedQueue<T, C> {
    /// Queues `message`, blocking while the backlog is full. Returns an error if the run has stopped, which ends the
    /// producer.
    fn push(&self, task_index: usize, message: Message<T>) -> Result<()> {
        let mut state = lock(&self.state);
        let offset = task_index - state.head_index;
        if state.task_messages.len() <= offset {
            state.task_messages.resize_with(offset + 1, VecDeque::new);
        }
        state.backlog += usize::from(matches!(message, Message::Item(_)));
        state.task_messages[offset].push_back(message);
        if !state.is_consuming {
            state = self.drain(state);
        }
        // The head task's producer blocks only while a consumer is active; otherwise nothing would drain the queue.
        let should_wait = |state: &mut QueueState<T>| {
            state.early_result.is_none()
                && state.backlog > self.max_backlog
                && (task_index > state.head_index || state.is_consuming)
        };
        let state = self.state_changed.wait_while(state, should_wait).unwrap_or_else(PoisonError::into_inner);
        if state.early_result.is_some() { Err(Error::cancelled()) } else { Ok(()) }
    }

    fn drain<'a>(&'a self, mut state: MutexGuard<'a, QueueState<T>>) -> MutexGuard<'a, QueueState<T>> {
        state.is_consuming = true;
        while state.early_result.is_none()
            && let Some(message) = state.task_messages.front_mut().and_then(VecDeque::pop_front)
        {
            match message {
                Message::Item(item) => {
                    state.backlog -= 1;
                    drop(state);
                    self.state_changed.notify_all();
                    let flow = lock(&self.consume)(item);
                    state = lock(&self.state);
                    if !matches!(flow, Ok(ControlFlow::Continue(()))) {
                        state.early_result = Some(flow);
                    }
                }
                Message::End(Ok(())) => {
                    state.task_messages.pop_front();
                    state.head_index += 1;
                }
                Message::End(Err(error)) => state.early_result = Some(Err(error)),
            }
        }
        state.is_consuming = false;
        self.state_changed.notify_all();
        state
    }

    /// Stops the run and wakes every blocked producer, after one of them panicked.
    fn abort(&self) {
        lock(&self.state).early_result = Some(Err(Error::cancelled()));
        self.state_changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::ErrorKind;

    fn build_thread_pool() -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap()
    }

    #[test]
    fn run_ordered_preserves_order_and_returns_first_error() {
        let generate_items = |task_index: usize| (0..task_index * 7 % 200).map(move |item| (task_index, item));
        let mut consumed = Vec::new();
        let produce = |task_index, emit: &mut dyn FnMut(_) -> Result<()>| {
            map_indices(3, Ok)?;
            generate_items(task_index).try_for_each(emit)?;
            if task_index >= 150 { Err(Error::new(ErrorKind::Value, task_index.to_string())) } else { Ok(()) }
        };
        let consume = |item| {
            consumed.push(item);
            Ok(ControlFlow::Continue(()))
        };
        let error = build_thread_pool().install(|| run_ordered(200, produce, consume)).unwrap_err();
        assert_eq!(error.message(), "150");
        assert_eq!(consumed, (0..=150).flat_map(generate_items).collect::<Vec<_>>());
    }

    #[test]
    fn consumer_break_stops_unbounded_producers() {
        let produce = |_, emit: &mut dyn FnMut(u64) -> Result<()>| (0..u64::MAX).try_for_each(emit);
        let consume = |item| Ok(if item == 999 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
        assert!(build_thread_pool().install(|| run_ordered(50, produce, consume)).unwrap().is_break());
    }
}
