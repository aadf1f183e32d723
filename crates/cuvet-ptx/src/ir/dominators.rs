//! Dominators, by the iteration of Cooper, Harvey and Kennedy (2001).

use super::{BlockId, Function};

pub struct Dominators {
    /// `None` for a block that the root does not reach. The root's is itself.
    parents: Vec<Option<BlockId>>,
}

impl Function<'_> {
    pub fn dominators(&self) -> Dominators {
        Dominators::of(&self.successors(), 0)
    }
}

impl Dominators {
    pub fn of(successors: &[Vec<BlockId>], root: BlockId) -> Self {
        let (order, predecessors) = (postorder(successors, root), reversed(successors));
        let mut ranks = vec![0; successors.len()];
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        let mut parents = vec![None; successors.len()];
        parents[root] = Some(root);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in order.iter().rev().skip(1) {
                let common = |mut one: BlockId, mut other: BlockId| {
                    while one != other {
                        let lower = if ranks[one] < ranks[other] { &mut one } else { &mut other };
                        *lower = parents[*lower].unwrap_or(root);
                    }
                    one
                };
                let placed = predecessors[block].iter().filter(|&&it| parents[it].is_some());
                let parent = placed.copied().reduce(common);
                has_changed |= std::mem::replace(&mut parents[block], parent) != parent;
            }
        }
        Self { parents }
    }

    /// The dominators of the graph with its edges turned round.
    pub fn after(successors: &[Vec<BlockId>], exit: BlockId) -> Self {
        Self::of(&reversed(successors), exit)
    }

    /// The nearest other block that is on every path from the root to this one.
    pub fn immediate(&self, block: BlockId) -> Option<BlockId> {
        self.parents[block].filter(|&parent| parent != block)
    }
}

fn reversed(successors: &[Vec<BlockId>]) -> Vec<Vec<BlockId>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (block, own) in successors.iter().enumerate() {
        own.iter().for_each(|&successor| predecessors[successor].push(block));
    }
    predecessors
}

fn postorder(successors: &[Vec<BlockId>], root: BlockId) -> Vec<BlockId> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(root, successors[root].iter())];
    is_seen[root] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, successors[next].iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BLOCKS: usize = 9;

    fn reaches(successors: &[Vec<BlockId>], target: BlockId, without: Option<BlockId>) -> bool {
        let mut cut = successors.to_vec();
        without.into_iter().for_each(|block| cut[block].clear());
        postorder(&cut, 0).contains(&target)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_block_dominates_those_that_cannot_be_reached_without_it(
            successors in prop::collection::vec(prop::collection::vec(0..BLOCKS, 0..3), BLOCKS)
        ) {
            let dominators = Dominators::of(&successors, 0);
            for block in (0..BLOCKS).filter(|&block| reaches(&successors, block, None)) {
                let chain = std::iter::successors(Some(block), |&it| dominators.immediate(it));
                let mut found: Vec<_> = chain.skip(1).collect();
                found.sort_unstable();
                let is_needed = |&it: &BlockId| it != block && !reaches(&successors, block, Some(it));
                prop_assert_eq!(found, Vec::from_iter((0..BLOCKS).filter(is_needed)));
            }
        }
    }
}
