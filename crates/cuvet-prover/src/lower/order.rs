//! Finds a slice's loops, and puts its blocks in the order in which they are walked.

use crate::slice::{Block, BlockId, Loop, Slice};

/// Each level of loops doubles a proof's work.
const MAX_NESTING: usize = 12;

impl Slice {
    pub(super) fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            block.edges.iter().for_each(|&(_, target)| predecessors[target as usize].push(id));
        }
        predecessors
    }

    /// `None` if a loop has two ways in, or lies too deep.
    pub(super) fn order_blocks(&mut self) -> Option<()> {
        self.rearrange(&self.reverse_postorder());
        let predecessors = self.predecessors();
        // For each block, the headers of the loops around it, outermost first.
        let mut nests = vec![Vec::new(); self.blocks.len()];
        for (header, own) in predecessors.iter().enumerate() {
            let mut pending = Vec::from_iter(own.iter().copied().filter(|&it| it >= header));
            if !pending.is_empty() {
                nests[header].push(header);
            }
            while let Some(block) = pending.pop() {
                if block < header || nests[block].len() > MAX_NESTING {
                    return None;
                }
                if nests[block].last() != Some(&header) {
                    nests[block].push(header);
                    pending.extend(&predecessors[block]);
                }
            }
        }
        let mut order = Vec::from_iter(0..self.blocks.len());
        order.sort_by_cached_key(|&block| [&nests[block][..], &[block]].concat());
        for (place, &block) in order.iter().enumerate() {
            for &header in &nests[block] {
                self.blocks[header].heads =
                    Some(Loop { end: place as BlockId + 1, carried: Vec::new() });
            }
        }
        self.rearrange(&order);
        Some(())
    }

    fn reverse_postorder(&self) -> Vec<usize> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.blocks.len()]);
        let mut path = vec![(0, self.blocks[0].edges.iter())];
        while let Some((block, rest)) = path.last_mut() {
            match rest.map(|&(_, target)| target as usize).find(|&next| !is_seen[next]) {
                Some(next) => {
                    is_seen[next] = true;
                    path.push((next, self.blocks[next].edges.iter()));
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// Keeps only those blocks.
    fn rearrange(&mut self, order: &[usize]) {
        let mut places = vec![0; self.blocks.len()];
        order.iter().zip(0..).for_each(|(&block, place)| places[block] = place);
        let moved = |&block: &usize| {
            let mut block: Block = std::mem::take(&mut self.blocks[block]);
            block.edges.iter_mut().for_each(|(_, target)| *target = places[*target as usize]);
            block
        };
        self.blocks = order.iter().map(moved).collect();
    }
}
