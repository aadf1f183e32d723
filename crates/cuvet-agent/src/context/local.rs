//! A value for each context, for the parts of the agent that contexts know nothing of.

use std::sync::{Arc, PoisonError, RwLock, Weak};

use super::one::Context;

pub struct PerContext<T>(RwLock<Vec<(Weak<Context>, Arc<T>)>>);

impl<T> Default for PerContext<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

fn find<'a, T>(values: &'a [(Weak<Context>, Arc<T>)], context: &Context) -> Option<&'a Arc<T>> {
    values.iter().find(|(owner, _)| std::ptr::eq(owner.as_ptr(), context)).map(|(_, value)| value)
}

impl<T> PerContext<T> {
    pub fn get(&self, context: &Context) -> Option<Arc<T>> {
        self.read(context, Arc::clone)
    }

    /// Quicker than [`Self::get`], for a short look.
    pub fn read<R>(&self, context: &Context, look: impl FnOnce(&Arc<T>) -> R) -> Option<R> {
        find(&self.0.read().unwrap_or_else(PoisonError::into_inner), context).map(look)
    }

    /// Gives the context this value, unless it has one. Values whose contexts have gone are handed
    /// to `dispose`.
    pub fn insert(&self, context: &Arc<Context>, value: T, dispose: impl Fn(&T)) -> Arc<T> {
        let values = &mut *self.0.write().unwrap_or_else(PoisonError::into_inner);
        for (_, old) in values.extract_if(.., |(owner, _)| owner.strong_count() == 0) {
            dispose(&old);
        }
        find(values, context).cloned().unwrap_or_else(|| {
            let value = Arc::new(value);
            values.push((Arc::downgrade(context), Arc::clone(&value)));
            value
        })
    }

    /// Those of the contexts that are alive.
    pub fn all(&self) -> Vec<(Arc<Context>, Arc<T>)> {
        let values = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let alive = |(owner, value): &(Weak<_>, _)| Some((owner.upgrade()?, Arc::clone(value)));
        values.iter().filter_map(alive).collect()
    }
}
