//! Graphs of work, and their executable copies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cuvet_driver::*;

use crate::failure::{Failure, Outcome, valid};
use crate::machine::new_handle;
use crate::memory::GraphAllocation;
use crate::queue::{Condition, Conditional, Work};
use crate::random::Random;

/// Child graphs nest no deeper than this.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Graphs {
    /// Each graph's nodes, in the order of their making.
    graphs: HashMap<CUgraph, Vec<CUgraphNode>>,
    nodes: HashMap<CUgraphNode, Node>,
    /// The graphs that a node owns.
    children: HashSet<CUgraph>,
    /// The address that each free node frees, with its graph.
    frees: HashSet<(CUgraph, u64)>,
    /// An executable graph is a clone that the program cannot name.
    pub executables: HashMap<CUgraphExec, Executable>,
    /// By their handles.
    pub conditions: HashMap<u64, Arc<Condition>>,
}

pub struct Executable {
    pub graph: CUgraph,
    /// The graph that it was made from.
    pub source: CUgraph,
    /// Its copy of each of the source's nodes, those of child graphs included.
    pub copies: HashMap<CUgraphNode, CUgraphNode>,
    pub frees_on_launch: bool,
    /// The end of its last launch, which the next one follows.
    pub last_launch: Option<crate::queue::Mark>,
}

#[derive(Clone)]
pub struct Node {
    pub graph: CUgraph,
    pub after: Vec<Edge>,
    pub action: Action,
    pub is_enabled: bool,
    /// Those of a kernel that only steer caches and scheduling.
    pub attributes: HashMap<u32, [u64; 8]>,
    /// The node of which this is a clone.
    original: Option<CUgraphNode>,
}

/// A dependency on a node. Whatever its kind, the simulated device lets that node finish first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub from: CUgraphNode,
    /// A `CU_GRAPH_KERNEL_NODE_PORT_`, or 0 for the node's end.
    pub port: u8,
    pub is_programmatic: bool,
}

impl Edge {
    pub fn plain(from: CUgraphNode) -> Self {
        Self { from, port: 0, is_programmatic: false }
    }

    pub fn is_plain(self) -> bool {
        self == Self::plain(self.from)
    }

    pub fn with_data(from: CUgraphNode, data: CUgraphEdgeData) -> Outcome<Self> {
        valid(data.from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER && data.to_port == 0)?;
        valid(u32::from(data.type_) <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)?;
        Ok(Self { from, port: data.from_port, is_programmatic: data.type_ != 0 })
    }

    pub fn data(self) -> CUgraphEdgeData {
        let type_ = self.is_programmatic.into();
        CUgraphEdgeData { from_port: self.port, type_, ..Default::default() }
    }
}

#[derive(Clone)]
pub enum Action {
    Work(Work),
    /// A graph that the node owns.
    Child(CUgraph),
    /// The node owns its bodies.
    Conditional(Conditional<CUgraph>),
    Record(CUevent),
    Wait(CUevent),
    Allocate(Arc<GraphAllocation>),
    Free(Arc<GraphAllocation>),
}

impl Action {
    pub fn is_kernel(&self) -> bool {
        matches!(self, Action::Work(Work::Kernel(_)))
    }

    /// The graphs that its node owns.
    fn graphs(&self) -> &[CUgraph] {
        match self {
            Action::Child(child) => std::slice::from_ref(child),
            Action::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    pub fn node_type(&self) -> u32 {
        match self {
            Action::Work(Work::Kernel(_)) => CU_GRAPH_NODE_TYPE_KERNEL,
            Action::Work(Work::Transfer(_)) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Action::Work(Work::Fill(_)) => CU_GRAPH_NODE_TYPE_MEMSET,
            Action::Work(Work::Host(_)) => CU_GRAPH_NODE_TYPE_HOST,
            Action::Work(Work::Signals(_) | Work::Signal(_)) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Action::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Action::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
            Action::Work(Work::Nothing | Work::Stamp(_) | Work::Reset(_) | Work::Free(_)) => {
                CU_GRAPH_NODE_TYPE_EMPTY
            }
            Action::Conditional(_) | Action::Work(Work::Conditional(_)) => {
                CU_GRAPH_NODE_TYPE_CONDITIONAL
            }
            Action::Child(_) => CU_GRAPH_NODE_TYPE_GRAPH,
            Action::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Action::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
        }
    }
}

impl Graphs {
    pub fn create(&mut self) -> CUgraph {
        let graph = CUgraph(new_handle());
        self.graphs.insert(graph, Vec::new());
        graph
    }

    pub fn nodes_of(&self, graph: CUgraph) -> Outcome<&[CUgraphNode]> {
        Ok(self.graphs.get(&graph).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    pub fn node(&self, node: CUgraphNode) -> Outcome<&Node> {
        Ok(self.nodes.get(&node).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    pub fn node_mut(&mut self, node: CUgraphNode) -> Outcome<&mut Node> {
        Ok(self.nodes.get_mut(&node).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    pub fn add(&mut self, graph: CUgraph, after: &[Edge], action: Action) -> Outcome<CUgraphNode> {
        after.iter().try_for_each(|edge| self.check_edge(graph, *edge, &action))?;
        valid(after.iter().map(|edge| edge.from).collect::<HashSet<_>>().len() == after.len())?;
        let handle = CUgraphNode(new_handle());
        self.graphs.get_mut(&graph).ok_or(CUDA_ERROR_INVALID_VALUE)?.push(handle);
        self.children.extend(action.graphs());
        if let Action::Free(allocation) = &action {
            self.frees.insert((graph, allocation.address()));
        }
        self.nodes.insert(
            handle,
            Node {
                graph,
                after: after.to_vec(),
                action,
                is_enabled: true,
                attributes: HashMap::new(),
                original: None,
            },
        );
        Ok(handle)
    }

    /// Only a kernel has ports, and only a kernel can wait programmatically.
    pub fn check_edge(&self, graph: CUgraph, edge: Edge, target: &Action) -> Outcome {
        let source = self.node(edge.from)?;
        valid(source.graph == graph && (edge.is_plain() || source.action.is_kernel()))?;
        valid(!edge.is_programmatic || target.is_kernel())
    }

    pub fn actions(&self, graph: CUgraph) -> Outcome<impl Iterator<Item = &Action>> {
        Ok(self.nodes_of(graph)?.iter().map(|node| &self.nodes[node].action))
    }

    pub fn frees(&self, graph: CUgraph, address: u64) -> bool {
        self.frees.contains(&(graph, address))
    }

    pub fn has_memory_nodes(&self, graph: CUgraph) -> Outcome<bool> {
        Ok(self.actions(graph)?.any(|it| matches!(it, Action::Allocate(_) | Action::Free(_))))
    }

    /// For what a graph with allocation or free nodes does not allow.
    pub fn forbid_memory_nodes(&self, graph: CUgraph) -> Outcome {
        if self.has_memory_nodes(graph)? {
            let reason = "the graph has allocation or free nodes";
            return Err(Failure::because(CUDA_ERROR_NOT_SUPPORTED, reason));
        }
        Ok(())
    }

    pub fn destroy(&mut self, graph: CUgraph) {
        self.children.remove(&graph);
        for node in self.graphs.remove(&graph).unwrap_or_default() {
            self.discard(node);
        }
    }

    pub fn is_child(&self, graph: CUgraph) -> bool {
        self.children.contains(&graph)
    }

    pub fn destroy_node(&mut self, handle: CUgraphNode) -> Outcome {
        let graph = self.node(handle)?.graph;
        self.forbid_memory_nodes(graph)?;
        self.discard(handle);
        let members = self.graphs.entry(graph).or_default();
        members.retain(|member| *member != handle);
        for member in members {
            self.nodes
                .entry(*member)
                .and_modify(|node| node.after.retain(|edge| edge.from != handle));
        }
        Ok(())
    }

    fn discard(&mut self, node: CUgraphNode) {
        let Some(Node { graph, action, .. }) = self.nodes.remove(&node) else { return };
        action.graphs().iter().for_each(|child| self.destroy(*child));
        if let Action::Free(allocation) = action {
            self.frees.remove(&(graph, allocation.address()));
        }
    }

    pub fn duplicate(&mut self, graph: CUgraph) -> Outcome<CUgraph> {
        self.check_depth(graph, 0)?;
        Ok(self.copy_of(graph))
    }

    fn check_depth(&self, graph: CUgraph, depth: usize) -> Outcome {
        if depth > MAX_DEPTH {
            return Err(Failure::lacks(&format!("graphs nested more than {MAX_DEPTH} deep")));
        }
        let mut children = self.actions(graph)?.flat_map(Action::graphs);
        children.try_for_each(|child| self.check_depth(*child, depth + 1))
    }

    fn copy_of(&mut self, graph: CUgraph) -> CUgraph {
        let clone = CUgraph(new_handle());
        let originals = self.graphs[&graph].clone();
        let copies: Vec<_> = originals.iter().map(|_| CUgraphNode(new_handle())).collect();
        let copy_of: HashMap<_, _> =
            originals.iter().copied().zip(copies.iter().copied()).collect();
        for original in originals {
            let Node { after, mut action, attributes, .. } = self.nodes[&original].clone();
            match &mut action {
                Action::Child(child) => *child = self.copy_of(*child),
                Action::Conditional(Conditional { bodies, .. }) => {
                    *bodies = bodies.iter().map(|body| self.copy_of(*body)).collect()
                }
                _ => {}
            }
            self.children.extend(action.graphs());
            let after =
                after.iter().map(|edge| Edge { from: copy_of[&edge.from], ..*edge }).collect();
            let node = Node {
                graph: clone,
                after,
                action,
                is_enabled: true,
                attributes,
                original: Some(original),
            };
            self.nodes.insert(copy_of[&original], node);
        }
        self.graphs.insert(clone, copies);
        clone
    }

    /// The copy of `original` in a clone or in one of its child graphs.
    pub fn find_in_clone(&self, clone: CUgraph, original: CUgraphNode) -> Option<CUgraphNode> {
        self.graphs.get(&clone)?.iter().find_map(|handle| match &self.nodes[handle] {
            node if node.original == Some(original) => Some(*handle),
            node => node.action.graphs().iter().find_map(|it| self.find_in_clone(*it, original)),
        })
    }

    /// All the nodes of a clone and of its child graphs, by the nodes that they are copies of.
    pub fn copies_in(&self, clone: CUgraph) -> HashMap<CUgraphNode, CUgraphNode> {
        let mut copies = HashMap::new();
        for handle in &self.graphs[&clone] {
            let node = &self.nodes[handle];
            copies.extend(node.original.map(|original| (original, *handle)));
            copies.extend(node.action.graphs().iter().flat_map(|child| self.copies_in(*child)));
        }
        copies
    }

    pub fn with_ancestors(&self, nodes: &[CUgraphNode]) -> HashSet<CUgraphNode> {
        let (mut found, mut next) = (HashSet::new(), nodes.to_vec());
        while let Some(handle) = next.pop() {
            if let (true, Ok(node)) = (found.insert(handle), self.node(handle)) {
                next.extend(node.after.iter().map(|edge| edge.from));
            }
        }
        found
    }

    /// The actions of a graph and its children, in a random order that keeps every dependency.
    /// Fails if the dependencies form a cycle.
    pub fn linearise(&self, graph: CUgraph, random: &mut Random) -> Outcome<Vec<Action>> {
        let members = self.nodes_of(graph)?;
        let mut unmet = HashMap::new();
        let mut followers: HashMap<_, Vec<_>> = HashMap::new();
        for &member in members {
            let after = &self.nodes[&member].after;
            unmet.insert(member, after.len());
            after.iter().for_each(|edge| followers.entry(edge.from).or_default().push(member));
        }
        let mut ready: Vec<_> = members.iter().copied().filter(|node| unmet[node] == 0).collect();
        let mut order = Vec::new();
        while !ready.is_empty() {
            let node = ready.swap_remove(random.below(ready.len()));
            unmet.remove(&node);
            match &self.nodes[&node].action {
                Action::Child(child) => order.extend(self.linearise(*child, random)?),
                Action::Conditional(conditional) => {
                    let bodies = conditional.bodies.iter().map(|body| self.work_in(*body, random));
                    let queued = conditional.with_bodies(bodies.collect::<Outcome<_>>()?);
                    order.push(Action::Work(Work::Conditional(queued)));
                }
                _ if !self.nodes[&node].is_enabled => {}
                action => order.push(action.clone()),
            }
            for follower in followers.remove(&node).unwrap_or_default() {
                if *unmet.entry(follower).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.push(follower);
                }
            }
        }
        if !unmet.is_empty() {
            return Err(Failure::invalid("the graph's dependencies form a cycle"));
        }
        Ok(order)
    }

    /// The same for a conditional node's body.
    fn work_in(&self, body: CUgraph, random: &mut Random) -> Outcome<Vec<Work>> {
        let work = |action| match action {
            Action::Work(work) if !matches!(work, Work::Host(_) | Work::Signals(_)) => Ok(work),
            _ => Err(Failure::invalid("a conditional node's body cannot hold this type of node")),
        };
        self.linearise(body, random)?.into_iter().map(work).collect()
    }

    /// Pairs the nodes of two graphs of the same shape, or gives the `CU_GRAPH_EXEC_UPDATE_` error
    /// and the node of `new` at fault.
    pub fn pair_nodes(
        &self,
        old: CUgraph,
        new: CUgraph,
    ) -> Result<Vec<(CUgraphNode, Action)>, (u32, CUgraphNode)> {
        let (old_nodes, new_nodes) = (&self.graphs[&old], &self.graphs[&new]);
        if old_nodes.len() != new_nodes.len() {
            return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, CUgraphNode::NULL));
        }
        let partner: HashMap<_, _> = new_nodes.iter().zip(old_nodes).collect();
        let mut pairs = Vec::new();
        for handle in new_nodes {
            let (old_node, new_node) = (&self.nodes[partner[handle]], &self.nodes[handle]);
            let in_old = |edge: &Edge| Edge { from: *partner[&edge.from], ..*edge };
            if !new_node.after.iter().map(in_old).eq(old_node.after.iter().copied()) {
                return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, *handle));
            }
            match (&old_node.action, &new_node.action) {
                (Action::Child(old), Action::Child(new)) => {
                    pairs.extend(self.pair_nodes(*old, *new)?)
                }
                (Action::Conditional(old), Action::Conditional(new)) => {
                    if (old.control, old.bodies.len()) != (new.control, new.bodies.len()) {
                        return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, *handle));
                    }
                    for (old, new) in old.bodies.iter().zip(new.bodies.iter()) {
                        pairs.extend(self.pair_nodes(*old, *new)?);
                    }
                    let updated = new.with_bodies(old.bodies.clone());
                    pairs.push((*partner[handle], Action::Conditional(updated)));
                }
                (old, new) if old.node_type() == new.node_type() => {
                    pairs.push((*partner[handle], new.clone()));
                }
                _ => return Err((CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, *handle)),
            }
        }
        Ok(pairs)
    }
}
