"""A history's carriageway as a MetaDrive map, in the history's own coordinates."""

import numpy as np
from metadrive.component.lane.straight_lane import StraightLane
from metadrive.component.map.pg_map import PGMap
from metadrive.component.pgblock.first_block import FirstPGBlock
from metadrive.component.pgblock.pg_block import PGBlock, PGBlockSocket
from metadrive.component.road_network import Road as Link
from metadrive.component.road_network.node_road_network import NodeRoadNetwork
from metadrive.constants import Decoration, PGLineType
from metadrive.engine.physics_node import BaseGhostBodyNode, BaseRigidBodyNode
from metadrive.manager.base_manager import BaseManager
from panda3d.bullet import BulletBodyNode, BulletBoxShape, BulletTriangleMesh, BulletTriangleMeshShape
from panda3d.core import TransformState, Vec3

from corner_metadrive.scene import Road

START, LEAST_END = -300.0, 1000.0  # m
FASTEST = 65.0  # m/s at which the ego does not reach the road's end
LINK = (FirstPGBlock.NODE_1, FirstPGBlock.NODE_2)
KEPT_MAPS = 128


class Carriageway(FirstPGBlock):
    """Straight lanes, each of its own width. MetaDrive numbers them from the left.

    A lane or a marking is one body, since MetaDrive detaches and attaches every body at each reset. None is one long
    convex shape, which Bullet's rays often miss.
    """

    def __init__(self, network: NodeRoadNetwork, road: Road, end: float) -> None:
        nowhere = Link(Decoration.start, Decoration.end)
        PGBlock.__init__(self, 0, PGBlockSocket(nowhere, nowhere), network, random_seed=0)
        self._block_objects: list[object] = []
        self.lanes, self._end = [], end
        for number in reversed(range(road.lanes)):
            right, left = road.lane_edges[number : number + 2]
            markings = [
                PGLineType.BROKEN if 0 < edge < road.lanes else PGLineType.CONTINUOUS for edge in (number + 1, number)
            ]
            lane = StraightLane((START, (left + right) / 2), (end, (left + right) / 2), left - right, markings)
            lane._polygon = np.array([(START, right), (end, right), (end, left), (START, left)])
            self.block_network.add_lane(*LINK, lane)
            self.lanes.append(lane)
        self._create_in_world()
        network.add(self.block_network)
        self.add_sockets(self.create_socket_from_positive_road(Link(*LINK)))

    def create_in_world(self) -> None:
        for number, lane in enumerate(self.lanes):
            lane.index = (*LINK, number)
            self._add_surface(lane)
            for side in (0, 1) if lane is self.lanes[-1] else (0,):
                self._add_marking(lane.position(0, (side - 0.5) * lane.width)[1], lane.line_types[side])

    def _add_surface(self, lane: StraightLane) -> None:
        corners, mesh = [Vec3(x, y, 0) for x, y in lane.polygon], BulletTriangleMesh()
        mesh.addTriangle(*corners[:3])
        mesh.addTriangle(corners[0], *corners[2:])
        body = BaseRigidBodyNode(lane.index, lane.metadrive_type)
        body.addShape(BulletTriangleMeshShape(mesh, dynamic=False))
        self._keep(body)

    def _add_marking(self, y: float, style: str) -> None:
        broken = style == PGLineType.BROKEN
        body = BaseGhostBodyNode(None, style)
        half_length = self.LANE_SEGMENT_LENGTH / (4 if broken else 2)
        piece = BulletBoxShape(Vec3(half_length, self.LANE_LINE_WIDTH / 4, self.LANE_LINE_GHOST_HEIGHT))
        for x in np.arange(START, self._end, self.LANE_SEGMENT_LENGTH):
            body.addShape(piece, TransformState.makePos(Vec3(x + half_length, y, self.LANE_LINE_GHOST_HEIGHT / 2)))
        body.setIntoCollideMask(self.BROKEN_COLLISION_MASK if broken else self.CONTINUOUS_COLLISION_MASK)
        self._keep(body)

    def _keep(self, body: BulletBodyNode) -> None:
        body.setStatic(True)
        self.static_nodes.append(body)
        self._node_path_list.append(body)  # so that it is destroyed with the block


class RoadMap(PGMap):
    def __init__(self, road: Road, end: float) -> None:
        self.road, self._end = road, end
        super().__init__({self.LANE_NUM: road.lanes, self.LANE_WIDTH: float(np.diff(road.lane_edges).mean())})

    def _generate(self) -> None:
        self.blocks.append(Carriageway(self.road_network, self.road, self._end))
        self.road_network.after_init()


class RoadManager(BaseManager):
    """The engine's `map_manager`. It shows the road that the scenario manager asks for."""

    def __init__(self) -> None:
        super().__init__()
        self.current_map: RoadMap | None = None
        self.maps: dict[tuple[bytes, float], RoadMap] = {}

    def show(self, road: Road, seconds: float) -> None:
        end = max(LEAST_END, FASTEST * seconds)
        key = road.lane_edges.tobytes(), end
        if key not in self.maps:
            if len(self.maps) == KEPT_MAPS:
                self.maps.pop(next(iter(self.maps))).destroy()
            self.maps[key] = RoadMap(road, end)
        self.current_map = self.maps[key]
        self.current_map.attach_to_world()

    def before_reset(self) -> None:
        if self.current_map is not None:
            self.current_map.detach_from_world()
        self.current_map = None

    def destroy(self) -> None:
        for stored in self.maps.values():
            stored.destroy()
        self.maps, self.current_map = {}, None
        super().destroy()
